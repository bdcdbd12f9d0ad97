package scope

import (
	"os"
	"path/filepath"
)

// Root is the top of the checkout, which holds the working directory.
func Root(t T) string {
	dir, err := os.Getwd()
	Check(t, err)
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "config", "crd")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("run this inside Flotilla's checkout")
	return ""
}

// WriteFile makes a file and its folders, and gives its path.
func WriteFile(t T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile gives a file's text.
func ReadFile(t T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return string(content)
}
