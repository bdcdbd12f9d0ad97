// Command image packs a Linux binary as an OCI image layout, with no daemon and no base image.
package main

import (
	"archive/tar"
	"bytes"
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
	layer, err := buildLayer()
	if err != nil {
		return err
	}
	image, err := buildImage(layer)
	if err != nil {
		return err
	}
	path, err := layout.Write(*folder, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendImage(image,
		layout.WithPlatform(v1.Platform{OS: "linux", Architecture: *architecture}),
		layout.WithAnnotations(map[string]string{oci.AnnotationRefName: *version}),
	)
}

func buildLayer() (v1.Layer, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}); err != nil {
		return nil, err
	}
	if err := addFile(archive, "etc/ssl/certs/ca-certificates.crt", *certificates, 0o644); err != nil {
		return nil, err
	}
	if err := addFile(archive, "flotilla", *binary, 0o755); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}

	open := func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files.Bytes())), nil
	}
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}

func buildImage(layer v1.Layer) (v1.Image, error) {
	image := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	image = mutate.ConfigMediaType(image, types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: *architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/flotilla"},
			User:       "65532",
			Labels:     map[string]string{oci.AnnotationVersion: *version, oci.AnnotationLicenses: "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func addFile(archive *tar.Writer, name, from string, mode int64) error {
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
