package tool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// build is one run of `kustomize build`.
type build struct {
	*folder
	options *v1alpha1.ApplicationSourceKustomize
	// mounts are the trees that Kustomize sees: the source's own, then remote bases.
	mounts []*tree
	// served holds the output of charts and of KSOPS, as files.
	served map[string][]byte
	// namespaces holds, by folder, the namespace that charts there inherit from overlays.
	namespaces map[string]string
	// failure is the first error that Kustomize could take for an absent file.
	failure error
	labels  labelShortcut
	// onlyPlain has the build fail at a kustomization that is not plain, before it runs any chart or generator.
	onlyPlain bool
	// awaitingGenerators holds the folders for whose generators this build runs.
	awaitingGenerators []string
}

// kustomize tries the cheaper ways first. Kustomize's own driver has the last word, and gives every error.
func (f *folder) kustomize() ([]Object, error) {
	if f.spec.Kustomize != nil && f.spec.Kustomize.Version != "" {
		version := f.spec.Kustomize.Version
		if !slices.Contains(f.Tools.KustomizeVersions, version) {
			return nil, fmt.Errorf("kustomize.version %s is not registered in argocd-cm: "+
				"remove it to use the built-in Kustomize", version)
		}
		f.warn("kustomize.version %s is rendered with the built-in Kustomize", version)
	}

	// An earlier source's schema would still be in force, since only Kustomize's driver resets it.
	if !f.output.Tainted {
		plain := f.newBuild(labelShortcut{unsafe: true})
		plain.onlyPlain = true
		if objects, err := plain.runPlain(); err == nil {
			return objects, nil
		}
	}

	earlierWarnings := len(f.output.Warnings)
	b := f.newBuild(labelShortcut{})
	objects, err := b.run(b.root())
	if errors.Is(err, errShortcutUnsafe) {
		// The second build gives the same warnings again.
		f.output.Warnings = f.output.Warnings[:earlierWarnings]
		return f.newBuild(labelShortcut{unsafe: true}).run(b.root())
	}
	return objects, err
}

func (f *folder) newBuild(labels labelShortcut) *build {
	return &build{
		folder:     f,
		options:    cmp.Or(f.spec.Kustomize, &v1alpha1.ApplicationSourceKustomize{}),
		mounts:     []*tree{f.files},
		served:     map[string][]byte{},
		namespaces: map[string]string{},
		labels:     labels,
	}
}

func (b *build) run(dir string) ([]Object, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	if b.hasBuildOption("LoadRestrictionsNone") {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	defer b.serveDownloads()()

	resources, err := krusty.MakeKustomizer(options).Run(fileSystem{build: b}, dir)
	if b.failure != nil {
		return nil, b.failure
	}
	if err != nil {
		return nil, fmt.Errorf("kustomize build %s: %s", b.dir, explainKustomize(err))
	}
	return b.encode(resources)
}

// serveDownloads relies on this: Kustomize downloads with the default client, and a worker runs one job at a time.
func (b *build) serveDownloads() (stop func()) {
	outer := http.DefaultTransport
	http.DefaultTransport = b
	return func() { http.DefaultTransport = outer }
}

func (b *build) encode(resources resmap.ResMap) ([]Object, error) {
	var objects []Object
	for _, resource := range resources.Resources() {
		data, err := toJSON(&resource.RNode)
		if err != nil {
			return nil, fmt.Errorf("kustomize build %s: %s %s: %w", b.dir, resource.GetKind(), resource.GetName(), err)
		}
		found, err := unpack(b.dir, data)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (b *build) root() string { return path.Join(mountPoint(0), b.dir) }

func (b *build) hasBuildOption(option string) bool {
	return slices.ContainsFunc(b.Tools.KustomizeBuildOptions, func(given string) bool {
		return given == option || given == option+"=true" || strings.HasSuffix(given, "="+option)
	})
}

// fail keeps the first error, because Kustomize may drop it and go on as if the file were absent.
func (b *build) fail(err error) error {
	if b.failure == nil {
		b.failure = err
	}
	return err
}

// RoundTrip serves the files that a kustomization names by URL.
func (b *build) RoundTrip(request *http.Request) (*http.Response, error) {
	text, err := b.read(location{name: request.URL.String()})
	if err != nil {
		return nil, b.fail(err)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(text))}, nil
}

var (
	// Kustomize reports, for each folder on the way to an error, that it is not a file.
	folderNoise = regexp.MustCompile(`accumulation err='accumulating resources from '[^']*': ` +
		`[^:]*(must resolve to a file|is a directory)': |accumulating resources: `)
	// Kustomize quotes whole objects and patches, which may be Secrets.
	quotedObject = regexp.MustCompile(`(?s)(map\[|\{"|\[patch: |\n).*`)
	// Kustomize quotes a line of an env file, first as decimal bytes and then as text.
	quotedEnvLine = regexp.MustCompile(`(?s)line \[[\d ]*\] has invalid utf8 bytes.*`)
)

func explainKustomize(err error) string {
	message := strings.ReplaceAll(err.Error(), mountPoint(0)+"/", "")
	message = folderNoise.ReplaceAllString(message, "")
	message = quotedEnvLine.ReplaceAllString(message, "a line is not valid UTF-8")
	if strings.Contains(message, "Secret") || strings.Contains(message, "stringData") {
		message = quotedObject.ReplaceAllString(message, "(an object)")
	}

	switch {
	case strings.Contains(message, "cycle detected"):
		return "a kustomization includes itself, and the limit is one visit on each path: " + message
	case strings.Contains(message, "plugin"):
		return message + " (Kustomize plugins never run: use built-in generators and transformers, or a config management plugin)"
	}
	return message
}
