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
	chartLayer       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxLayers        = 10
	maxManifestBytes = 4 << 20
	maxTags          = 100_000
)

var contentLayers = []string{ocispec.MediaTypeImageLayer, ocispec.MediaTypeImageLayerGzip, chartLayer}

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
	credential := auth.Credential{Username: a.Username, Password: a.Password, AccessToken: a.BearerToken}
	return &registryOrigin{
		location: location, charts: a.kind == kindChartRegistry, plainHTTP: a.InsecureOCIForceHTTP, limits: options.Limits,
		client: &auth.Client{
			Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(host, credential),
			Header: http.Header{"User-Agent": {"flotilla"}},
		},
	}, err
}

func (r *registryOrigin) fixed(ref Ref, _ *Snapshot) bool {
	return strings.HasPrefix(ref.Revision, "sha256:") || (r.charts && isVersion(ref.Revision))
}

func (r *registryOrigin) begin(ctx context.Context) (resolver, error) {
	return func(ref Ref, held *Snapshot) (*Snapshot, error) {
		location := r.location
		if r.charts {
			location += "/" + ref.Chart
		}
		repository, err := remote.NewRepository(location)
		if err != nil {
			return nil, err
		}
		repository.Client, repository.PlainHTTP = r.client, r.plainHTTP
		manifest, version, err := r.find(ctx, repository, ref)
		if err != nil {
			return nil, err
		}
		digest := manifest.Digest.String()
		if !r.charts {
			version = digest
		}
		if held.isArchive(version + digest) {
			return held, nil
		}
		unpacked, err := r.pull(ctx, repository, manifest)
		if err != nil {
			return nil, err
		}
		return unpacked.snapshot(version, version+digest), nil
	}, nil
}

// find tries a revision as a tag or digest, and then as a range. A tag cannot
// hold the plus sign of a version, so it has an underscore.
func (r *registryOrigin) find(ctx context.Context, repository *remote.Repository, ref Ref) (ocispec.Descriptor, string, error) {
	if ref.Revision != "" || !r.charts {
		manifest, err := repository.Resolve(ctx, strings.ReplaceAll(cmp.Or(ref.Revision, "latest"), "+", "_"))
		if !errors.Is(err, errdef.ErrNotFound) && !errors.Is(err, errdef.ErrInvalidReference) {
			return manifest, ref.Revision, err
		}
	}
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
	if err != nil {
		return ocispec.Descriptor{}, "", err
	}
	version, found := highest(cmp.Or(ref.Revision, "*"), versions)
	if !found {
		return ocispec.Descriptor{}, "", &revisionError{ref.Revision, "tag or digest of " + repository.Reference.Repository}
	}
	manifest, err := repository.Resolve(ctx, strings.ReplaceAll(version, "+", "_"))
	return manifest, version, err
}

func (r *registryOrigin) pull(ctx context.Context, repository *remote.Repository, descriptor ocispec.Descriptor) (*archive, error) {
	if descriptor.Size > maxManifestBytes {
		return nil, fmt.Errorf("its manifest exceeds the limit of %d MiB", maxManifestBytes>>20)
	}
	data, err := content.FetchAll(ctx, repository, descriptor)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("its manifest is malformed: %w", err)
	}
	total := len(manifest.Layers)
	layers := slices.DeleteFunc(manifest.Layers, func(l ocispec.Descriptor) bool { return !slices.Contains(contentLayers, l.MediaType) })
	if total > maxLayers || len(layers) != 1 {
		return nil, fmt.Errorf("it must have at most %d layers, exactly one of them of type %s", maxLayers, strings.Join(contentLayers, " or "))
	}
	layer := layers[0]
	body, err := repository.Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	verified := content.NewVerifyReader(body, layer)
	unpacked, err := unpack(verified, strings.HasSuffix(layer.MediaType, "+gzip"), layer.MediaType == chartLayer, r.limits)
	if err != nil {
		return nil, err
	}
	// The digest covers the padding after the archive's end too.
	if _, err := io.Copy(io.Discard, limit(verified, r.limits.ArchiveBytes, flagArchiveSize)); err != nil {
		return nil, err
	}
	return unpacked, verified.Verify()
}
