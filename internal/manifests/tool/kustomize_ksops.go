package tool

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/joho/godotenv"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/flotilla-cd/flotilla/internal/decrypt"
)

const (
	// A generator plugin says with these what is to become of an object.
	behaviorAnnotation  = "kustomize.config.k8s.io/behavior"
	needsHashAnnotation = "kustomize.config.k8s.io/needs-hash"
	// hashSuffixAnnotation is how Kustomize itself marks an object whose name is to get a hash.
	hashSuffixAnnotation = konfig.ConfigAnnoDomain + "/needsHashSuffix"
)

// ksopsConfig is a generator of the kind ksops.
type ksopsConfig struct {
	Files      []string      `json:"files"`
	SecretFrom []ksopsSecret `json:"secretFrom"`
}

// ksopsSecret makes a Secret of encrypted files that are no manifests.
type ksopsSecret struct {
	Metadata struct {
		Name        string            `json:"name,omitempty"`
		Namespace   string            `json:"namespace,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Type        string   `json:"type"`
	Files       []string `json:"files"`
	BinaryFiles []string `json:"binaryFiles"`
	Envs        []string `json:"envs"`
}

func (b *build) runKSOPS(dir string, k *types.Kustomization, generator Object) error {
	var config ksopsConfig
	if err := json.Unmarshal(generator.JSON, &config); err != nil {
		return fmt.Errorf("ksops in %s: %w", generator.File, err)
	}
	if config.Files == nil && config.SecretFrom == nil {
		return fmt.Errorf("ksops in %s needs files or secretFrom", generator.File)
	}

	var objects []Object
	for _, name := range config.Files {
		text, err := b.readEncrypted(dir, name)
		if err != nil {
			return err
		}
		found, err := ParseObjects(name, text)
		if err != nil {
			return err
		}
		objects = append(objects, found...)
	}
	for _, secret := range config.SecretFrom {
		encoded, err := b.makeSecret(dir, secret)
		if err != nil {
			return err
		}
		objects = append(objects, Object{JSON: encoded, File: generator.File})
	}

	for _, object := range objects {
		if err := b.addGenerated(dir, k, object); err != nil {
			return fmt.Errorf("%s: %w", object.File, err)
		}
	}
	return nil
}

func (b *build) readEncrypted(dir, name string) ([]byte, error) {
	mount, local, err := b.locate(path.Join(dir, name))
	if err != nil {
		return nil, err
	}
	data, err := b.mounts[mount].readByType(local)
	if err != nil {
		return nil, err
	}
	if !decrypt.HoldsCiphertext(data) {
		return nil, fmt.Errorf("%s is not encrypted, as the files of ksops must be: run `sops encrypt` on it", local)
	}
	return b.decrypted(local, data)
}

func (b *build) makeSecret(dir string, from ksopsSecret) ([]byte, error) {
	stringData, err := b.readEntries(dir, from.Files, func(content []byte) string { return string(content) })
	if err != nil {
		return nil, err
	}
	data, err := b.readEntries(dir, from.BinaryFiles, base64.StdEncoding.EncodeToString)
	if err != nil {
		return nil, err
	}
	for _, name := range from.Envs {
		text, err := b.readEncrypted(dir, name)
		if err != nil {
			return nil, err
		}
		variables, err := godotenv.UnmarshalBytes(text)
		if err != nil {
			// The library's error is left out, because it quotes the file.
			return nil, fmt.Errorf("%s is no dotenv file: look for a quote that is not closed, or a name with other than letters, digits, dots and _", name)
		}
		maps.Copy(stringData, variables)
	}

	return json.Marshal(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   any               `json:"metadata"`
		Type       string            `json:"type,omitempty"`
		StringData map[string]string `json:"stringData,omitempty"`
		Data       map[string]string `json:"data,omitempty"`
	}{"v1", "Secret", from.Metadata, from.Type, stringData, data})
}

// readEntries takes entries that are a file's name, or key=name.
func (b *build) readEntries(dir string, entries []string, encode func([]byte) string) (map[string]string, error) {
	values := map[string]string{}
	for _, entry := range entries {
		key, name, hasKey := strings.Cut(entry, "=")
		if !hasKey {
			key, name = path.Base(entry), entry
		}
		content, err := b.readEncrypted(dir, name)
		if err != nil {
			return nil, err
		}
		values[key] = encode(content)
	}
	return values, nil
}

// addGenerated adds an object to a kustomization as Kustomize adds what a generator plugin prints.
func (b *build) addGenerated(dir string, k *types.Kustomization, generated Object) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(generated.JSON); err != nil {
		return errors.New("a manifest in it is malformed")
	}
	behavior := object.GetAnnotations()[behaviorAnnotation]
	hashOption, hasHashOption := object.GetAnnotations()[needsHashAnnotation]
	needsHash, err := strconv.ParseBool(hashOption)
	if hasHashOption && err != nil {
		return fmt.Errorf("the annotation %s must be true or false", needsHashAnnotation)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", behaviorAnnotation)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", needsHashAnnotation)

	if behavior == "merge" || behavior == "replace" {
		return b.addAsGenerator(dir, k, &object, behavior, needsHash)
	}
	if needsHash {
		if err := unstructured.SetNestedField(object.Object, "enabled", "metadata", "annotations", hashSuffixAnnotation); err != nil {
			return err
		}
	}
	encoded, err := object.MarshalJSON()
	k.Resources = append(k.Resources, b.serve(dir, encoded))
	return err
}

// addAsGenerator hands an object to a built-in generator, because only those can merge into a base's object, or replace it.
func (b *build) addAsGenerator(dir string, k *types.Kustomization, object *unstructured.Unstructured, behavior string, needsHash bool) error {
	content, err := entriesOf(object)
	if err != nil {
		return err
	}
	immutable, _, _ := unstructured.NestedBool(object.Object, "immutable")
	args := types.GeneratorArgs{
		Name:      object.GetName(),
		Namespace: object.GetNamespace(),
		Behavior:  behavior,
		Options: &types.GeneratorOptions{
			Labels:                object.GetLabels(),
			Annotations:           object.GetAnnotations(),
			DisableNameSuffixHash: !needsHash,
			Immutable:             immutable,
		},
	}
	for _, key := range slices.Sorted(maps.Keys(content)) {
		args.FileSources = append(args.FileSources, key+"="+b.serve(dir, content[key]))
	}

	secretType, _, _ := unstructured.NestedString(object.Object, "type")
	encoded, err := json.Marshal(struct {
		APIVersion string           `json:"apiVersion"`
		Kind       string           `json:"kind"`
		Metadata   types.ObjectMeta `json:"metadata"`
		types.SecretArgs
	}{
		"builtin", object.GetKind() + "Generator",
		types.ObjectMeta{Name: args.Name, Namespace: args.Namespace},
		types.SecretArgs{GeneratorArgs: args, Type: secretType},
	})
	k.Generators = append(k.Generators, string(encoded))
	return err
}

func entriesOf(object *unstructured.Unstructured) (map[string][]byte, error) {
	encoded, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var binary map[string][]byte
	var text map[string]string
	switch object.GetKind() {
	case "Secret":
		var secret corev1.Secret
		err = json.Unmarshal(encoded, &secret)
		binary, text = secret.Data, secret.StringData
	case "ConfigMap":
		var configMap corev1.ConfigMap
		err = json.Unmarshal(encoded, &configMap)
		binary, text = configMap.BinaryData, configMap.Data
	default:
		return nil, fmt.Errorf("only a Secret or a ConfigMap can have the annotation %s: list the file under patches instead", behaviorAnnotation)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s is malformed: %w", object.GetKind(), object.GetName(), err)
	}

	content := map[string][]byte{}
	maps.Copy(content, binary)
	for key, value := range text {
		content[key] = []byte(value)
	}
	return content, nil
}
