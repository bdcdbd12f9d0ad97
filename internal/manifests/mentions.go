package manifests

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// This file finds the paths that a spec or a file mentions. It parses no file, because that may be the broken one.

var (
	// upwardPath matches from the start of a word that has ".." in it to the end of the YAML value.
	upwardPath    = regexp.MustCompile(`[^\s"'\[\]{},=:#]*\.\.[^\r\n"'\[\]{},#]*`)
	jsonnetImport = regexp.MustCompile(`\bimport(?:str|bin)?\s*@?["']([^"'\n]+)`)
)

// FilesNamedBy lists the value files, components and patches in a source's options, as they are written.
func FilesNamedBy(spec *v1alpha1.ApplicationSource) []string {
	var names []string
	if spec.Helm != nil {
		names = append(names, spec.Helm.ValueFiles...)
		for _, parameter := range spec.Helm.FileParameters {
			names = append(names, parameter.Path)
		}
	}
	if spec.Kustomize != nil {
		names = append(names, spec.Kustomize.Components...)
		for _, patch := range spec.Kustomize.Patches {
			names = append(names, patch.Path)
		}
	}
	return names
}

// repositoryPathOf takes off a scheme of helm-secrets, and the key that may follow it. It is false for any other URL.
func repositoryPathOf(entry string) (string, bool) {
	scheme, rest, hasScheme := strings.Cut(entry, "://")
	if !hasScheme {
		return entry, true
	}
	afterKey := rest[strings.LastIndex(rest, "?")+1:]
	return afterKey, strings.HasPrefix(scheme, "secrets")
}

// fixedPartOf cuts a path that has a glob or a variable back to the folder that holds all that it can mean.
func fixedPartOf(name string) string {
	firstWildcard := strings.IndexAny(name, "$*?[{")
	if firstWildcard < 0 {
		return name
	}
	return path.Dir(name[:firstWildcard])
}

func isKustomization(name string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, path.Base(name))
}

// includesFolders is true of the files by which Kustomize and Helm take in other folders.
func includesFolders(name string) bool {
	base := path.Base(name)
	return isKustomization(name) || base == "Chart.yaml" || base == "requirements.yaml"
}

func isJsonnet(name string) bool {
	extension := path.Ext(name)
	return extension == ".jsonnet" || extension == ".libsonnet"
}

func mayMentionPaths(name string) bool {
	extension := path.Ext(name)
	return extension == ".yaml" || extension == ".yml" || isKustomization(name) || isJsonnet(name)
}

// upwardPathsIn finds the words that may lead out of a file's folder.
func upwardPathsIn(text string) []string {
	if !strings.Contains(text, "..") {
		return nil
	}
	text = strings.ReplaceAll(text, "file://", " ")
	var paths []string
	for _, match := range upwardPath.FindAllString(text, -1) {
		// A space may be a part of the path, or its end.
		paths = append(paths, strings.TrimSpace(match))
		for word := range strings.FieldsSeq(match) {
			if strings.Contains(word, "..") {
				paths = append(paths, word)
			}
		}
	}
	return slices.Compact(paths)
}

func jsonnetImportsIn(text string) []string {
	var imports []string
	for _, match := range jsonnetImport.FindAllStringSubmatch(text, -1) {
		imports = append(imports, match[1])
	}
	return imports
}

// mentionsRepository reports whether a text has an address of a repository, over any protocol.
func mentionsRepository(text, repoURL string) bool {
	host, repository, _ := strings.Cut(settings.RepositoryName(repoURL), "/")
	// A subdomain counts only in a URL. ssh://git@ssh.github.com serves the repository, and registry.gitlab.com its images.
	const beforeHost = `(^|[^\w.-]|(://|@)[\w.-]+\.)`
	address := beforeHost + regexp.QuoteMeta(host) + `(:\d+)?[:/]` + regexp.QuoteMeta(repository) + `(\.git)?[/?]`
	isMentioned, err := regexp.MatchString("(?i)"+address, text)
	return isMentioned || err != nil
}
