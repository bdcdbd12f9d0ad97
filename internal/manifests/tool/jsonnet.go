package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-jsonnet"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func (f *folder) jsonnet(name string, options v1alpha1.ApplicationSourceJsonnet) ([]Object, error) {
	vm := f.newJsonnetVM(options)
	output, err := vm.EvaluateFile(name)
	if err != nil {
		return nil, explainJsonnet(name, vm, err)
	}

	// The output is a list of manifests, or a single one.
	var documents []json.RawMessage
	if json.Unmarshal([]byte(output), &documents) != nil {
		documents = []json.RawMessage{[]byte(output)}
	}
	var objects []Object
	for _, data := range documents {
		found, err := unpack(name, data)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (f *folder) newJsonnetVM(options v1alpha1.ApplicationSourceJsonnet) *jsonnet.VM {
	search := []string{f.dir}
	for _, lib := range options.Libs {
		search = append(search, strings.TrimLeft(lib, "/"))
	}
	// As with jsonnet -J, the last folder wins.
	slices.Reverse(search)

	vm := jsonnet.MakeVM()
	vm.Importer(&importer{files: f.files, search: search, found: map[string]jsonnet.Contents{}})
	f.bindVariables(options.ExtVars, vm.ExtVar, vm.ExtCode)
	f.bindVariables(options.TLAs, vm.TLAVar, vm.TLACode)
	return vm
}

func (f *folder) bindVariables(variables []v1alpha1.JsonnetVar, asText, asCode func(name, value string)) {
	for _, variable := range variables {
		if variable.Code {
			asCode(variable.Name, f.expand(variable.Value))
		} else {
			asText(variable.Name, f.expand(variable.Value))
		}
	}
}

var (
	// A syntax error is followed by an empty line and the code that it is in.
	quotedCode = regexp.MustCompile(`(?s)\n\n.*`)
	// A syntax error also quotes the string that it did not expect.
	quotedString = regexp.MustCompile(`(?s)\(\w*STRING\w*, ".*"\)`)
)

// explainJsonnet keeps the position of a syntax error and drops the code, which may hold a Secret's value.
func explainJsonnet(name string, vm *jsonnet.VM, err error) error {
	message := quotedCode.ReplaceAllString(err.Error(), "")
	message = quotedString.ReplaceAllString(message, "a string")
	if strings.Contains(message, "max stack frames exceeded") {
		return fmt.Errorf("%s: exceeds the limit of %d nested calls: look for a recursion with no end", name, vm.MaxStack)
	}
	return fmt.Errorf("%s: %.1000s", name, strings.Join(strings.Fields(message), " "))
}

// importer reads Jsonnet's imports from a source's files.
type importer struct {
	files  *tree
	search []string
	// found is required by the library, which compares contents by identity.
	found map[string]jsonnet.Contents
}

func (i *importer) Import(from, imported string) (jsonnet.Contents, string, error) {
	if path.IsAbs(imported) {
		return jsonnet.Contents{}, "", fmt.Errorf("import %q leads outside the repository", imported)
	}
	for _, dir := range append([]string{path.Dir(from)}, i.search...) {
		name := path.Join(dir, imported)
		text, err := i.files.text(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if _, cached := i.found[name]; !cached {
			i.found[name] = jsonnet.MakeContentsRaw(text)
		}
		return i.found[name], name, err
	}
	return jsonnet.Contents{}, "", fmt.Errorf("import %q is neither beside the file nor in directory.jsonnet.libs", imported)
}
