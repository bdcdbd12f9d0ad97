package source

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/index"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnOldAndEqualStampSparesARead(t *testing.T) {
	file := &index.Entry{Size: 3, ModifiedAt: time.Unix(0, 10), CreatedAt: time.Unix(0, 20)}
	for name, c := range map[string]struct {
		onDisk       stamp
		indexWritten int64
		want         bool
	}{
		"untouched":                       {stamp{3, 10, 20}, 21, true},
		"written in the index's own tick": {stamp{3, 10, 20}, 20, false},
		"another size":                    {stamp{4, 10, 20}, 99, false},
		"written again":                   {stamp{3, 30, 30}, 99, false},
		"copied over, with its old time":  {stamp{3, 10, 30}, 99, false},
	} {
		assert.Equal(t, c.want, c.onDisk.provesSame(file, time.Unix(0, c.indexWritten)), name)
	}
}

func TestIgnoreRules(t *testing.T) {
	top := t.TempDir()
	for name, text := range map[string]string{
		".git/info/exclude": "excluded\n",
		".gitignore":        "\ufeff*.tmp\r\n# comment\r\nbuild/\r\n",
		"a/.gitignore":      "!kept.tmp\n/own",
		"build/.gitignore":  "!*\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte(text), 0o600))
	}
	rules := ignoreRules{clone: &clone{top: top, commonDir: filepath.Join(top, ".git")}}
	for name, want := range map[string]bool{
		"x.yaml": false, "x.tmp": true, "a/b/x.tmp": true, "a/b/kept.tmp": false, "b/kept.tmp": true, "# comment": false,
		"a/own": true, "a/b/own": false, "own": false, "a/excluded": true, "build/x.yaml": true,
	} {
		assert.Equal(t, want, rules.matches(name, false), name)
	}
}
