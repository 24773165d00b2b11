"""Self-organizing maps, and the activation maps that they make of tumours."""

from somlvq.maps.activation import ActivationMapper
from somlvq.maps.som import SelfOrganizingMap

__all__ = ["ActivationMapper", "SelfOrganizingMap"]
