package settings

import "maps"

// The objects that configure notifications, in the control plane or in a team's namespace.
const (
	NotificationsConfigMap = "argocd-notifications-cm"
	NotificationsSecret    = "argocd-notifications-secret" //nolint:gosec // It is the Secret's name.
)

// Notifications is the data of those two. Package notify reads it.
type Notifications struct {
	Data, Secrets map[string]string
}

// Equal compares the content.
func (n Notifications) Equal(other Notifications) bool {
	return maps.Equal(n.Data, other.Data) && maps.Equal(n.Secrets, other.Secrets)
}

// IsEmpty is true if both are absent or empty.
func (n Notifications) IsEmpty() bool { return len(n.Data) == 0 && len(n.Secrets) == 0 }
