import os
import ssl

import pytest
import trustme

from tests.stack import replay
from tests.stack.services import until
from tests.support import stresswatch


@pytest.mark.skipif("STACK_KAFKA" in os.environ, reason="it needs the mock broker")
def test_a_worker_that_was_refused_once_reads_over_mutual_tls_into_an_embedded_store(stack):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"kafka_ca_file": stack.folder / "ca.pem", "kafka_certificate_file": stack.folder / "client.pem"}
    authority.cert_pem.write_to_path(files["kafka_ca_file"])
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(
        files["kafka_certificate_file"]
    )
    stack.start_kafka(tls=context)
    stack.values |= {"kafka_tls": True, **files}

    stack.broker.refuse_next_join()
    stack.start_worker()
    file = replay.write(stack.folder / "posts.jsonl", replay.stream()[:10])
    file.write_bytes(file.read_bytes() + b"not JSON\n")
    assert "1 could not be read" in stresswatch("publish", file, env=stack.environment()).stderr
    until(lambda: stack.workers[0].must_run() and stack.is_settled())
    assert "GroupAuthorizationFailed" in stack.workers[0].log.read_text()
    assert stack.store.column("SELECT count() FROM posts") == [10]

    report = stresswatch("doctor", env=stack.environment(), check=False).stdout
    assert "has 4 partitions, and 0 messages wait" in report
    assert "WRONG  Kafka retention" in report  # The mock broker cannot describe a topic.
