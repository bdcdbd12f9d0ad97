package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

const (
	chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// oldChartLayer is what Helm pushed before 3.7.
	oldChartLayer    = "application/tar+gzip"
	maxLayers        = 10
	maxManifestBytes = 4 << 20
	maxTags          = 100_000
)

var contentLayers = []string{ocispec.MediaTypeImageLayer, ocispec.MediaTypeImageLayerGzip, chartLayer, oldChartLayer}

// registryOrigin is an OCI artifact, or a path in a registry under which charts lie.
type registryOrigin struct {
	location  string
	charts    bool
	plainHTTP bool
	client    *auth.Client
	limits    Limits
}

func newRegistryOrigin(a access, options *Options) (*registryOrigin, error) {
	location := a.URL
	if _, rest, hasScheme := strings.Cut(location, "://"); hasScheme {
		location = rest
	}
	location = strings.TrimRight(location, "/")
	host, _, _ := strings.Cut(location, "/")

	a.URL = "https://" + location
	client, err := newHTTPClient(a, options)
	if err != nil {
		return nil, err
	}
	credential, err := registryCredential(a, host, client.Transport)
	if err != nil {
		return nil, err
	}
	return &registryOrigin{
		location:  location,
		charts:    a.kind == kindChartRegistry,
		plainHTTP: a.InsecureOCIForceHTTP,
		limits:    options.Limits,
		client: &auth.Client{
			Client:     client,
			Cache:      auth.NewCache(),
			Credential: credential,
			Header:     http.Header{"User-Agent": {"flotilla"}},
		},
	}, nil
}

func (r *registryOrigin) fixed(ref Ref, _ *Snapshot) bool {
	return strings.HasPrefix(ref.Revision, "sha256:") || (r.charts && isVersion(ref.Revision))
}

// begin asks nothing, because a registry has no listing of all that it holds.
func (r *registryOrigin) begin(ctx context.Context) (resolver, error) {
	return func(ref Ref, held *Snapshot) (*Snapshot, error) { return r.resolve(ctx, ref, held) }, nil
}

func (r *registryOrigin) resolve(ctx context.Context, ref Ref, held *Snapshot) (*Snapshot, error) {
	location := r.location
	if r.charts {
		location += "/" + ref.Chart
	}
	repository, err := r.open(location)
	if err != nil {
		return nil, err
	}

	manifest, version, err := r.find(ctx, repository, ref)
	if err != nil {
		return nil, err
	}
	digest := manifest.Digest.String()
	revision := digest
	if r.charts {
		revision = version
	}
	identity := revision + digest
	if held.isArchive(identity) {
		return held, nil
	}

	layer, err := contentLayer(ctx, repository, manifest)
	if err != nil {
		return nil, err
	}
	unpacked, err := r.pull(ctx, repository, layer)
	if err != nil {
		return nil, err
	}
	return unpacked.snapshot(revision, identity), nil
}

func (r *registryOrigin) open(location string) (*remote.Repository, error) {
	repository, err := remote.NewRepository(location)
	if err != nil {
		return nil, err
	}
	repository.Client = r.client
	repository.PlainHTTP = r.plainHTTP
	return repository, nil
}

// pullNamed takes the tag or digest that the location ends with, or else that of a version.
func (r *registryOrigin) pullNamed(ctx context.Context, version string) (*archive, error) {
	repository, err := r.open(tagOf(r.location))
	if err != nil {
		return nil, err
	}
	manifest, err := repository.Resolve(ctx, cmp.Or(repository.Reference.Reference, tagOf(version)))
	if err != nil {
		return nil, err
	}
	layer, err := contentLayer(ctx, repository, manifest)
	if err != nil {
		return nil, err
	}
	return r.pull(ctx, repository, layer)
}

// find tries a revision as a tag or digest, and then as a range. It returns the manifest and its version.
func (r *registryOrigin) find(ctx context.Context, repository *remote.Repository, ref Ref) (ocispec.Descriptor, string, error) {
	if ref.Revision != "" || !r.charts {
		manifest, err := repository.Resolve(ctx, tagOf(cmp.Or(ref.Revision, "latest")))
		if !errors.Is(err, errdef.ErrNotFound) && !errors.Is(err, errdef.ErrInvalidReference) {
			return manifest, ref.Revision, err
		}
	}

	versions, err := listVersions(ctx, repository)
	if err != nil {
		return ocispec.Descriptor{}, "", err
	}
	version, found := highest(cmp.Or(ref.Revision, "*"), versions)
	if !found {
		kinds := "tag or digest of " + repository.Reference.Repository
		return ocispec.Descriptor{}, "", &revisionError{revision: ref.Revision, kinds: kinds}
	}
	manifest, err := repository.Resolve(ctx, tagOf(version))
	return manifest, version, err
}

// tagOf replaces the plus sign of a version, which a tag cannot hold.
func tagOf(version string) string { return strings.ReplaceAll(version, "+", "_") }

func listVersions(ctx context.Context, repository *remote.Repository) ([]string, error) {
	var versions []string
	err := repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return fmt.Errorf("it exceeds the limit of %d tags: name one exactly", maxTags)
		}
		return nil
	})
	return versions, err
}

// contentLayer finds the one layer of a manifest that holds files.
func contentLayer(ctx context.Context, repository *remote.Repository, descriptor ocispec.Descriptor) (ocispec.Descriptor, error) {
	if descriptor.Size > maxManifestBytes {
		return ocispec.Descriptor{}, fmt.Errorf("its manifest exceeds the limit of %d MiB", maxManifestBytes>>20)
	}
	data, err := content.FetchAll(ctx, repository, descriptor)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("its manifest is malformed: %w", err)
	}

	var layers []ocispec.Descriptor
	for _, layer := range manifest.Layers {
		if slices.Contains(contentLayers, layer.MediaType) {
			layers = append(layers, layer)
		}
	}
	if len(manifest.Layers) > maxLayers || len(layers) != 1 {
		return ocispec.Descriptor{}, fmt.Errorf("it must have at most %d layers, exactly one of them of type %s",
			maxLayers, strings.Join(contentLayers, " or "))
	}
	return layers[0], nil
}

func (r *registryOrigin) pull(ctx context.Context, repository *remote.Repository, layer ocispec.Descriptor) (*archive, error) {
	body, err := repository.Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()

	verified := content.NewVerifyReader(body, layer)
	isChart := layer.MediaType == chartLayer || layer.MediaType == oldChartLayer
	format := archiveFormat{gzipped: strings.HasSuffix(layer.MediaType, "+gzip"), chart: isChart}
	unpacked, err := unpack(verified, format, r.limits)
	if err != nil {
		return nil, err
	}

	// The digest covers the padding after the archive's end too.
	if _, err := io.Copy(io.Discard, limit(verified, r.limits.ArchiveBytes, flagArchiveSize)); err != nil {
		return nil, err
	}
	if err := verified.Verify(); err != nil {
		return nil, err
	}
	return unpacked, nil
}
