package decrypt

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/getsops/sops/v3"
)

// StandIns opens a file without a key, for a preview. Each value gives way to one that is made from its
// ciphertext, which `sops edit` and `sops set` leave alone unless the value changes.
func (f *File) StandIns() (Opened, error) {
	var opened Opened
	for i, branch := range f.tree.Branches {
		isUnknown := hidesIdentity(branch)
		opened.replace(branch)
		if isUnknown {
			f.tree.Branches[i] = f.asSecret(branch, i)
		}
	}
	text, err := f.emit()
	opened.Text = text
	return opened, err
}

// replace changes maps and lists in place.
func (o *Opened) replace(value any) any {
	switch typed := value.(type) {
	case sops.TreeBranch:
		for i := range typed {
			typed[i].Value = o.replace(typed[i].Value)
		}
	case []any:
		for i := range typed {
			typed[i] = o.replace(typed[i])
		}
	case string:
		if isCiphertext(typed) {
			replacement := standIn(typed)
			o.Values = append(o.Values, fmt.Sprint(replacement))
			return replacement
		}
	}
	return value
}

func standIn(ciphertext string) any {
	sum := sha256.Sum256([]byte(ciphertext))
	switch {
	case strings.HasSuffix(ciphertext, "type:comment]"):
		return sops.Comment{Value: "encrypted"}
	case strings.HasSuffix(ciphertext, "type:int]"), strings.HasSuffix(ciphertext, "type:float]"):
		// Helm prints a number of more than six digits with an exponent.
		return 100_000 + int(binary.BigEndian.Uint32(sum[:])%900_000)
	}
	// It is valid base64, as the data of a Secret must be.
	return fmt.Sprintf("sops%x", sum[:8])
}

func isCiphertext(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, valuePrefix)
}

// hidesIdentity is true of a manifest that was encrypted whole.
func hidesIdentity(branch sops.TreeBranch) bool {
	metadata, _ := valueOf(branch, "metadata").(sops.TreeBranch)
	return !isNoManifest(branch) && (isCiphertext(valueOf(branch, "kind")) || isCiphertext(valueOf(metadata, "name")))
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	notInKey  = regexp.MustCompile(`[^\w.-]`)
)

// asSecret shows a manifest whose kind or name is unknown as a Secret that is named after its file, with a key for each field.
func (f *File) asSecret(branch sops.TreeBranch, index int) sops.TreeBranch {
	file := strings.ToLower(strings.TrimSuffix(f.name, path.Ext(f.name)))
	name := notInName.ReplaceAllString(fmt.Sprintf("encrypted-%s-%d", file, index+1), "-")
	return sops.TreeBranch{
		{Key: "apiVersion", Value: "v1"},
		{Key: "kind", Value: "Secret"},
		{Key: "metadata", Value: sops.TreeBranch{{Key: "name", Value: name}}},
		{Key: "stringData", Value: appendFields(nil, "", branch)},
	}
}

func appendFields(fields sops.TreeBranch, prefix string, value any) sops.TreeBranch {
	switch typed := value.(type) {
	case sops.Comment:
	case sops.TreeBranch:
		for _, item := range typed {
			if key, isField := item.Key.(string); isField {
				fields = appendFields(fields, prefix+"."+key, item.Value)
			}
		}
	case []any:
		for i, item := range typed {
			fields = appendFields(fields, fmt.Sprintf("%s.%d", prefix, i), item)
		}
	default:
		key := notInKey.ReplaceAllString(strings.TrimPrefix(prefix, "."), "_")
		fields = append(fields, sops.TreeItem{Key: key, Value: fmt.Sprint(value)})
	}
	return fields
}
