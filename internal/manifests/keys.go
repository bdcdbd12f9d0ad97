package manifests

import (
	"crypto/sha256"
	"fmt"
	"io/fs"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/decrypt"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// decryptionKeys are those of the request's project and of its ancestors.
func (r *Request) decryptionKeys() []settings.DecryptionKey {
	if r.WithinProject == nil {
		return nil
	}
	// A preview may know a project's parent only as the one that it renders as.
	return r.Settings.DecryptionKeys(func(owner string) bool { return owner == r.Project || r.WithinProject(owner) })
}

func digestOfKeys(keys []settings.DecryptionKey) *[sha256.Size]byte {
	return new(sha256.Sum256(fmt.Appendf(nil, "%q", keys)))
}

// dataKey gives fs.ErrNotExist if the render is to go on without a key.
func (h *host) dataKey(group []decrypt.WrappedKey) ([]byte, error) {
	if h.keyring == nil {
		keys := h.request.decryptionKeys()
		h.consulted.keys = digestOfKeys(keys)
		if len(keys) == 0 && h.request.AllowStandIns {
			return nil, fs.ErrNotExist
		}
		h.keyring = decrypt.NewKeyring(keys)
	}
	key, err := h.keyring.Unwrap(group)
	if err != nil {
		return nil, fmt.Errorf("no key of project %q opens it (%w): add its private key to a Secret in namespace %s with the label %s: %s",
			h.request.Project, err, h.request.Settings.Namespace, v1alpha1.LabelSOPSProject, h.request.Project)
	}
	return key, nil
}
