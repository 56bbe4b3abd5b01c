"""The shipped nginx configuration, with only its addresses and paths changed."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.programs import require
from tests.support.service import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def make_secrets(folder):
    require("openssl")
    script = shutil.copy(DEPLOY / "make-secrets.sh", folder)
    subprocess.run([require("sh"), script], check=True, capture_output=True)
    return folder / "secrets"


class Nginx:
    def __init__(self, folder, host_urls):
        program = require("nginx")
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.secrets = make_secrets(folder)
        self.tls = ssl.create_default_context(cafile=self.secrets / "tls.crt")
        self._configure(host_urls)
        with (folder / "nginx.log").open("ab") as log:
            command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def __enter__(self):
        eventually(self._is_up)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def reload(self, host_urls):
        self._configure(host_urls)
        self.process.send_signal(signal.SIGHUP)

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "nginx.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _configure(self, host_urls):
        text = (DEPLOY / "nginx.conf").read_text()
        first, second = re.findall(r"server agent-\d:8080.*", text)
        servers = [first.replace("agent-1:8080", url.removeprefix("http://")) for url in host_urls]
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        for shipped, here in {
            first: "\n".join(servers),
            second: "",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/run/secrets": str(self.secrets),
            "/tmp/nginx.pid": "nginx.pid",
            "http {": "http {" + "".join(f"{kind}_temp_path {kind};" for kind in kinds),
        }.items():
            assert shipped in text
            text = text.replace(shipped, here)
        # Workers would otherwise become a user who cannot enter the test's folder.
        user = "user root;" if os.geteuid() == 0 else ""
        (self.folder / "nginx.conf").write_text(f"daemon off; {user}\n{text}")
