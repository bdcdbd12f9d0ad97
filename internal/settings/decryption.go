package settings

import (
	"maps"
	"slices"
)

// DecryptionKey is one entry of a Secret that holds SOPS keys. Never print its Text.
type DecryptionKey struct {
	Secret, Name string
	// Project is the one whose apps, and whose descendants' apps, may use it.
	Project string
	Text    string
}

func (s *Settings) addDecryptionKeys(secret, project string, data secretData) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		s.decryptionKeys = append(s.decryptionKeys, DecryptionKey{Secret: secret, Name: name, Project: project, Text: data[name]})
	}
}

// DecryptionKeys lists the keys of the projects that pass a test.
func (s *Settings) DecryptionKeys(isWanted func(project string) bool) []DecryptionKey {
	var keys []DecryptionKey
	for _, key := range s.decryptionKeys {
		if isWanted(key.Project) {
			keys = append(keys, key)
		}
	}
	return keys
}
