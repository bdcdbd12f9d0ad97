// Command image packs a Linux binary as an OCI image layout, with no daemon and no base image.
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"io"
	"log"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

var (
	binary       = flag.String("binary", "", "the flotilla binary")
	certificates = flag.String("certificates", "", "the bundle of certificate authorities to trust")
	architecture = flag.String("architecture", "amd64", "that of the binary")
	version      = flag.String("version", "dev", "the image's tag")
	folder       = flag.String("out", "", "the folder to write")
)

func main() {
	flag.Parse()
	if err := build(); err != nil {
		log.Fatal(err)
	}
}

func build() error {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	err := errors.Join(
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}),
		add(archive, "etc/ssl/certs/ca-certificates.crt", *certificates, 0o644), add(archive, "flotilla", *binary, 0o755), archive.Close())
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: *architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/flotilla"}, User: "65532", Labels: map[string]string{oci.AnnotationVersion: *version, oci.AnnotationLicenses: "Apache-2.0"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	path, err := layout.Write(*folder, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendImage(image, layout.WithPlatform(v1.Platform{OS: "linux", Architecture: *architecture}), layout.WithAnnotations(map[string]string{oci.AnnotationRefName: *version}))
}

func add(archive *tar.Writer, name, from string, mode int64) error {
	content, err := os.ReadFile(from) //nolint:gosec // The user named it.
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
