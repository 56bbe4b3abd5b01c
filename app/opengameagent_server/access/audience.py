"""Which messages a player may see."""

from opengameagent_core.domain.inputs import ActorKey
from opengameagent_core.domain.messages import AUDIENCE_KEY, RECIPIENT_KEY, Message
from opengameagent_server.access.principal import Principal


class AudiencePolicy:
    """The stock policy, which reads a message's metadata. A host overrides either method.

    No policy can show a player reasoning, tool traffic or the runtime's notes to the model.
    """

    def is_owner(self, viewer: Principal, actor: ActorKey) -> bool:
        """False makes an authorized viewer a spectator."""
        return True

    def may_see(self, viewer: Principal, actor: ActorKey, message: Message) -> bool:
        """Also asked once about an empty assistant message, which decides for streamed text."""
        labels = message.metadata if message.role in ("Assistant", "Custom") else {}
        match labels.get(AUDIENCE_KEY, "owner").lower():
            case "public":
                return True
            case "owner":
                return self.is_owner(viewer, actor)
            case "recipient":
                return labels.get(RECIPIENT_KEY) == viewer.subject
            case _:
                return False
