"""librdkafka's mock cluster, which speaks Kafka's protocol on a loopback socket.

It is driven through its C interface, as confluent-kafka offers no way to make a topic or stop a broker.
"""

import asyncio
import ctypes
import threading
from contextlib import contextmanager, suppress
from ctypes import c_char_p, c_void_p
from importlib.metadata import files


class MockBroker:
    def __init__(self):
        (library,) = (file for file in files("confluent-kafka") if file.match("librdkafka*.so*"))
        self._c = c = ctypes.CDLL(str(library.locate()))
        c.rd_kafka_conf_new.restype = c.rd_kafka_new.restype = c.rd_kafka_mock_cluster_new.restype = c_void_p
        c.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
        config = c_void_p(c.rd_kafka_conf_new())
        c.rd_kafka_conf_set(config, b"log_level", b"3", None, 0)
        self._client = c_void_p(c.rd_kafka_new(0, config, None, 0))
        self._cluster = c_void_p(c.rd_kafka_mock_cluster_new(self._client, 1))
        c.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 500)
        self.address = c.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        assert self.address.startswith("127.0.0.1:")

    def create_topic(self, name, partitions):
        assert self._c.rd_kafka_mock_topic_create(self._cluster, name.encode(), partitions, 1) == 0

    def go_down(self):
        """Drops every connection and refuses new ones. The messages and offsets are kept."""
        self._c.rd_kafka_mock_broker_set_down(self._cluster, 1)

    def come_up(self):
        self._c.rd_kafka_mock_broker_set_up(self._cluster, 1)

    @contextmanager
    def behind_tls(self, context):
        """Puts TLS in front of the broker, which then gives clients that address. Yields it."""

        async def relay(reader, writer):
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    writer.write(data)
            writer.close()

        async def connect(reader, writer):
            behind = await asyncio.open_connection(*self.address.split(":"))
            await asyncio.gather(relay(reader, behind[1]), relay(behind[0], writer))

        with asyncio.Runner() as runner:
            server = runner.run(asyncio.start_server(connect, "127.0.0.1", 0, ssl=context))
            port, loop = server.sockets[0].getsockname()[1], runner.get_loop()
            self._c.rd_kafka_mock_broker_set_host_port(self._cluster, 1, b"127.0.0.1", port)
            thread = threading.Thread(target=loop.run_forever)
            thread.start()
            try:
                yield f"127.0.0.1:{port}"
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                server.close()

    def close(self):
        self._c.rd_kafka_mock_cluster_destroy(self._cluster)
        self._c.rd_kafka_destroy(self._client)
