package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v2"
)

// chartOrigin is a chart repository with an index.yaml.
type chartOrigin struct {
	base   *url.URL
	client *http.Client
	limits Limits
}

type chartVersion struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

func (*chartOrigin) fixed(ref Ref, _ *Snapshot) bool { return isVersion(ref.Revision) }

func (c *chartOrigin) begin(ctx context.Context) (resolver, error) {
	var index struct {
		Entries map[string][]chartVersion `yaml:"entries"`
	}
	err := download(ctx, c.client, c.base.JoinPath("index.yaml").String(), func(body io.Reader) error {
		data, err := io.ReadAll(limit(body, c.limits.ArchiveBytes, flagArchiveSize))
		if err != nil {
			return fmt.Errorf("index.yaml: %w", err)
		}
		if err := yaml.Unmarshal(data, &index); err != nil || index.Entries == nil {
			return fmt.Errorf("index.yaml is not the index of a chart repository: check the URL")
		}
		return nil
	})
	return func(ref Ref, held *Snapshot) (*Snapshot, error) {
		published := index.Entries[ref.Chart]
		versions := make([]string, len(published))
		for i, p := range published {
			versions[i] = p.Version
		}
		version, err := pickVersion(ref, versions)
		if err != nil {
			return nil, err
		}
		return c.fetch(ctx, published[slices.Index(versions, version)], held)
	}, err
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
	return "", &revisionError{ref.Revision, "version of chart " + ref.Chart}
}

func (c *chartOrigin) fetch(ctx context.Context, chart chartVersion, held *Snapshot) (snapshot *Snapshot, err error) {
	identity := chart.Version + chart.Digest
	if held.isArchive(identity) {
		return held, nil
	}
	if len(chart.URLs) == 0 {
		return nil, fmt.Errorf("index.yaml gives no URL for version %s", chart.Version)
	}
	target, err := c.base.JoinPath("index.yaml").Parse(chart.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("index.yaml gives a malformed URL for version %s", chart.Version)
	}
	err = download(ctx, c.client, target.String(), func(body io.Reader) error {
		unpacked, err := unpack(body, true, true, c.limits)
		if err == nil {
			snapshot = unpacked.snapshot(chart.Version, identity)
		}
		return err
	})
	return snapshot, err
}

// fileOrigin is one file at a URL, such as a chart's values.
type fileOrigin struct {
	url    string
	client *http.Client
	limits Limits
}

func (*fileOrigin) fixed(Ref, *Snapshot) bool { return false }

func (f *fileOrigin) begin(ctx context.Context) (resolver, error) {
	var data []byte
	err := download(ctx, f.client, f.url, func(body io.Reader) (err error) {
		data, err = io.ReadAll(limit(body, f.limits.FileBytes, flagFileSize))
		return err
	})
	sum := sha256.Sum256(data)
	digest := "sha256:" + hex.EncodeToString(sum[:])
	return func(_ Ref, held *Snapshot) (*Snapshot, error) {
		if held.isArchive(digest) {
			return held, nil
		}
		file, err := newArchive(f.limits)
		if err == nil {
			err = file.add(FileName, 0, bytes.NewReader(data))
		}
		return file.snapshot(digest, digest), err
	}, err
}
