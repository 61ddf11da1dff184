"""Who may call, whom to send to, and the TLS for both."""

import ipaddress
import re
import ssl
from dataclasses import dataclass
from typing import Any, NamedTuple

from mammo_infer.domain.errors import UsageError

# PS3.5 6.2: up to 16 characters, with no backslash.
_TITLE = r"[!-\[\]-~][ -\[\]-~]{0,15}?"


def check_title(title: str) -> str:
    if not re.fullmatch(_TITLE, title):
        raise UsageError(f"{title!r} is no AE title, which has 1 to 16 ASCII characters")
    return title


class Destination(NamedTuple):
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Destination":
        match = re.fullmatch(rf"({_TITLE})@\[?([\w.:-]+)\]?:(\d{{1,5}})", text)
        if not match or not 0 < int(match[3]) < 2**16:
            raise UsageError(f"--forward is AE@HOST:PORT, such as ORTHANC@127.0.0.1:4242, and not {text!r}")
        return cls(match[1], match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.title}@{self.host}:{self.port}"


class Caller(NamedTuple):
    title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, text: str) -> "Caller":
        """With an address, since anyone can type a title."""
        title, _, address = text.rpartition("@")
        try:
            return cls(check_title(title), ipaddress.ip_network(address, strict=False))
        except (ValueError, UsageError):
            raise UsageError(
                f"--allow is AE@ADDRESS, such as PACS@10.0.0.5 or *@10.0.0.0/24, and not {text!r}"
            ) from None

    def matches(self, title: str, address: str) -> bool:
        found = ipaddress.ip_address(address)
        return self.title in ("*", title.strip()) and (getattr(found, "ipv4_mapped", None) or found) in self.network


class _UnhurriedContext(ssl.SSLContext):
    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        """pynetdicom would shake hands in its accepting thread, where one silent caller would block all others."""
        return super().wrap_socket(*arguments, **options, do_handshake_on_connect=False)  # type: ignore[misc]


@dataclass(frozen=True)
class Tls:
    certificate: str | None = None
    key: str | None = None
    authority: str | None = None

    def server(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        context = self._loaded(_UnhurriedContext(ssl.PROTOCOL_TLS_SERVER))
        context.verify_mode = ssl.CERT_REQUIRED if self.authority else ssl.CERT_NONE
        context.num_tickets = 0
        return context

    def client(self) -> ssl.SSLContext | None:
        if not (self.certificate or self.authority):
            return None
        return self._loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if self.authority else ssl.create_default_context())

    def _loaded(self, context: ssl.SSLContext) -> ssl.SSLContext:
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            if self.certificate:
                context.load_cert_chain(self.certificate, self.key, password="")
            if self.authority:
                context.load_verify_locations(self.authority)
        except OSError as error:
            raise UsageError(f"can't load the TLS files, which are PEM with no password: {error.strerror}") from error
        return context
