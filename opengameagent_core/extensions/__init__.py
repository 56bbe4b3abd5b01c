"""A character's abilities. Each is built on the public extension API alone."""

from opengameagent_core.extensions.artifacts import Artifacts
from opengameagent_core.extensions.goals import Goal, Goals
from opengameagent_core.extensions.memory.embeddings import Embeddings
from opengameagent_core.extensions.memory.extension import Memory
from opengameagent_core.extensions.memory.records import MemoryQuery, MemoryRecord
from opengameagent_core.extensions.planning import PERSISTENT_PLANNING
from opengameagent_core.extensions.plans import Evidence, Plan, Plans, committed_receipt
from opengameagent_core.extensions.skills.extension import Skill, Skills
from opengameagent_core.extensions.skills.folders import load_skills

__all__ = [
    "PERSISTENT_PLANNING",
    "Artifacts",
    "Embeddings",
    "Evidence",
    "Goal",
    "Goals",
    "Memory",
    "MemoryQuery",
    "MemoryRecord",
    "Plan",
    "Plans",
    "Skill",
    "Skills",
    "committed_receipt",
    "load_skills",
]
