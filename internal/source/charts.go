package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v2"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// chartOrigin is a chart repository with an index.yaml.
type chartOrigin struct {
	base    *url.URL
	client  *http.Client
	access  access
	options *Options
}

// chartVersion is one entry of an index.
type chartVersion struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// chartIndex is an index.yaml.
type chartIndex struct {
	Entries map[string][]chartVersion `yaml:"entries"`
}

func (*chartOrigin) fixed(ref Ref, _ *Snapshot) bool { return isVersion(ref.Revision) }

func (c *chartOrigin) begin(ctx context.Context) (resolver, error) {
	index, err := c.readIndex(ctx)
	if err != nil {
		return nil, err
	}
	return func(ref Ref, held *Snapshot) (*Snapshot, error) {
		chart, err := index.find(ref)
		if err != nil {
			return nil, err
		}
		return c.fetch(ctx, chart, held)
	}, nil
}

func (c *chartOrigin) readIndex(ctx context.Context) (*chartIndex, error) {
	body, err := download(ctx, c.client, c.base.JoinPath("index.yaml").String())
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(limit(body, c.options.Limits.ArchiveBytes, flagArchiveSize))
	if err != nil {
		return nil, fmt.Errorf("index.yaml: %w", err)
	}

	index := &chartIndex{}
	if err := yaml.Unmarshal(data, index); err != nil || index.Entries == nil {
		return nil, errors.New("index.yaml is not the index of a chart repository: check the URL")
	}
	return index, nil
}

func (i *chartIndex) find(ref Ref) (chartVersion, error) {
	published := i.Entries[ref.Chart]
	versions := make([]string, len(published))
	for n, chart := range published {
		versions[n] = chart.Version
	}
	version, err := pickVersion(ref, versions)
	if err != nil {
		return chartVersion{}, err
	}
	return published[slices.Index(versions, version)], nil
}

// pickVersion finds a chart's exact version, or else the highest in a range.
func pickVersion(ref Ref, versions []string) (string, error) {
	if slices.Contains(versions, ref.Revision) {
		return ref.Revision, nil
	}
	constraint := cmp.Or(ref.Revision, "*")
	if exact, err := semver.StrictNewVersion(strings.TrimPrefix(constraint, "v")); err == nil {
		constraint = "=" + exact.String()
	}
	if version, found := highest(constraint, versions); found {
		return version, nil
	}
	return "", &revisionError{revision: ref.Revision, kinds: "version of chart " + ref.Chart}
}

func (c *chartOrigin) fetch(ctx context.Context, chart chartVersion, held *Snapshot) (*Snapshot, error) {
	identity := chart.Version + chart.Digest
	if held.isArchive(identity) {
		return held, nil
	}
	if len(chart.URLs) == 0 {
		return nil, fmt.Errorf("index.yaml gives no URL for version %s", chart.Version)
	}
	target, err := c.locate(chart.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("index.yaml gives a malformed URL for version %s", chart.Version)
	}

	var unpacked *archive
	if target.Scheme == "oci" {
		unpacked, err = c.pull(ctx, target, chart.Version)
	} else {
		unpacked, err = c.download(ctx, target)
	}
	if err != nil {
		return nil, err
	}
	return unpacked.snapshot(chart.Version, identity), nil
}

// locate keeps the repository's query, which may hold a token, for a URL that is relative to it.
func (c *chartOrigin) locate(listed string) (*url.URL, error) {
	reference, err := url.Parse(listed)
	if err != nil {
		return nil, err
	}
	target := c.base.JoinPath("index.yaml").ResolveReference(reference)
	if reference.Host == "" {
		target.RawQuery = cmp.Or(c.base.RawQuery, target.RawQuery)
	}
	return target, nil
}

func (c *chartOrigin) download(ctx context.Context, target *url.URL) (*archive, error) {
	body, err := download(ctx, c.client, target.String())
	if err != nil {
		return nil, err
	}
	defer body.Close()

	// An archive that is labelled with Content-Encoding: gzip arrives unpacked.
	content := bufio.NewReader(body)
	return unpack(content, archiveFormat{gzipped: !isTar(content), chart: true}, c.options.Limits)
}

func isTar(content *bufio.Reader) bool {
	const magic, offset = "ustar", 257
	header, _ := content.Peek(offset + len(magic)) // A failure shows when the content is read.
	return len(header) > offset && string(header[offset:]) == magic
}

// pull gets a chart that the index places in a registry. As with any download, the credentials go to another host only if that is asked for.
func (c *chartOrigin) pull(ctx context.Context, target *url.URL, version string) (*archive, error) {
	a := c.access
	if !strings.EqualFold(target.Host, c.base.Host) {
		a.Repository = settings.Repository{Proxy: a.Proxy, NoProxy: a.NoProxy, InsecureOCIForceHTTP: a.InsecureOCIForceHTTP}
		if a.passCredentials {
			a.Secret = c.access.Secret
			a.Credentials = settings.Credentials{Username: c.access.Username, Password: c.access.Password}
		}
	}
	a.kind = kindArtifact
	a.URL = target.Host + target.Path
	registry, err := newRegistryOrigin(a, c.options)
	if err != nil {
		return nil, err
	}
	return registry.pullNamed(ctx, version)
}
