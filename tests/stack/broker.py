"""librdkafka's mock cluster, which speaks Kafka's protocol on a loopback socket.

It is driven through its C interface, as confluent-kafka offers no way to make a topic or stop a broker.
Clients reach it through a relay, which can add TLS and which mends one fault of the mock: it refuses a
member that asks for its partitions after the leader has handed them out, where Kafka would answer.
"""

import asyncio
import ctypes
import threading
from contextlib import ExitStack, closing, suppress
from ctypes import c_char_p, c_void_p
from importlib.metadata import files

JOIN_GROUP, SYNC_GROUP = 11, 14
GROUP_AUTHORIZATION_FAILED = 30
LEADER_WAITS = 0.3  # Seconds.


class MockBroker(ExitStack):
    def __init__(self, tls=None):
        super().__init__()
        (library,) = (file for file in files("confluent-kafka") if file.match("librdkafka*.so*"))
        self._c = c = ctypes.CDLL(str(library.locate()))
        c.rd_kafka_conf_new.restype = c.rd_kafka_new.restype = c.rd_kafka_mock_cluster_new.restype = c_void_p
        c.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
        config = c_void_p(c.rd_kafka_conf_new())
        c.rd_kafka_conf_set(config, b"log_level", b"3", None, 0)
        client = c_void_p(c.rd_kafka_new(0, config, None, 0))
        self.callback(c.rd_kafka_destroy, client)
        self._cluster = c_void_p(c.rd_kafka_mock_cluster_new(client, 1))
        self.callback(c.rd_kafka_mock_cluster_destroy, self._cluster)
        c.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 1000)
        self._behind = c.rd_kafka_mock_cluster_bootstraps(self._cluster).decode().split(":")
        assert self._behind[0] == "127.0.0.1"
        self._topics = []

        runner = self.enter_context(asyncio.Runner())
        server = self.enter_context(
            closing(runner.run(asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=tls)))
        )
        port, loop = server.sockets[0].getsockname()[1], runner.get_loop()
        c.rd_kafka_mock_broker_set_host_port(self._cluster, 1, b"127.0.0.1", port)
        self.address = f"127.0.0.1:{port}"
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(loop.call_soon_threadsafe, loop.stop)

    def create_topic(self, name, partitions):
        assert self._c.rd_kafka_mock_topic_create(self._cluster, name.encode(), partitions, 1) == 0
        self._topics.append(name.encode())

    def refuse_next_join(self):
        one = ctypes.c_size_t(1)
        self._c.rd_kafka_mock_push_request_errors(self._cluster, JOIN_GROUP, one, GROUP_AUTHORIZATION_FAILED)

    def go_down(self):
        """Drops every connection, and each new one. The messages and offsets are kept."""
        self._c.rd_kafka_mock_broker_set_down(self._cluster, 1)

    def come_up(self):
        self._c.rd_kafka_mock_broker_set_up(self._cluster, 1)

    async def _relay(self, from_client, to_client):
        async def requests():
            with closing(to_broker), suppress(OSError, EOFError):
                while size := await from_client.readexactly(4):
                    request = await from_client.readexactly(int.from_bytes(size))
                    # Only the leader's names a topic.
                    if int.from_bytes(request[:2]) == SYNC_GROUP and self._topics[0] in request:
                        await asyncio.sleep(LEADER_WAITS)
                    to_broker.write(size + request)

        async def answers():
            with closing(to_client), suppress(OSError):
                while data := await from_broker.read(1 << 20):
                    to_client.write(data)

        with closing(to_client), suppress(OSError, asyncio.CancelledError):
            from_broker, to_broker = await asyncio.open_connection(*self._behind)
            await asyncio.gather(requests(), answers())
