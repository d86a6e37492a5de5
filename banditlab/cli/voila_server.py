"""Voilà, with the safeguards that JupyterLab has by default."""

from typing import Any

from voila.app import Voila


class Server(Voila):  # type: ignore[misc]
    def init_settings(self) -> dict[str, Any]:
        # Voilà's page ends its kernel with a request that needs this cookie, but never sets it.
        if not self.voila_configuration.preheat_kernel:  # which rules out hooks
            self.voila_configuration.prelaunch_hook = _set_xsrf_cookie
        settings: dict[str, Any] = super().init_settings()
        # A local server answers to no other host's name, which a web page could point at it.
        return settings | {"allow_remote_access": self.ip not in ("127.0.0.1", "::1", "localhost")}

    def stop(self) -> None:
        # On the loop that carries their messages, so that each lab can say that it has stopped.
        self.ioloop.run_sync(self.kernel_manager.shutdown_all)
        super().stop()

    @property
    def connection_url(self) -> str:
        """What the browser is opened at. Voilà leaves out the token, and adds a path at the end."""
        return f"{super().connection_url}?token={self.identity_provider.token}#"


def _set_xsrf_cookie(request: Any, **_: Any) -> None:
    request.xsrf_token  # noqa: B018
