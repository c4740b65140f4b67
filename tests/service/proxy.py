"""A real nginx: the manual's block under TLS, and blank pages that stand for other sites."""

import re
import signal
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress

from service.cluster import HOST, Part, program
from service.harness import ROOT

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {
        listen %(host)s:%(port)d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        %(location)s
    }
    server { %(others)s default_type text/html; return 200 "<title>Another site</title>"; }
}
"""


def certificate(folder):
    """Make one for loopback, and return a context that trusts it."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=voisin"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return ssl.create_default_context(cafile=folder / "cert.pem")


@contextmanager
def nginx(folder, server, port, other_ports):
    manual = (ROOT / "docs" / "operations.md").read_text()
    [location] = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)
    values = {
        "host": HOST,
        "port": port,
        "location": location.replace("127.0.0.1:8000", server.address),
        "others": "".join(f"listen {HOST}:{other};" for other in other_ports),
    }
    (folder / "nginx.conf").write_text(CONFIGURATION % values)

    def listens(_):
        with suppress(OSError), socket.create_connection((HOST, port)):
            return True

    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    part = Part(folder / "nginx.log", command, listens).start()
    try:
        part.wait()
        yield
    finally:
        part.stop(signal.SIGTERM)
