package settings

import (
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

func parseLocation(location string) (host, path string) {
	location = strings.TrimSpace(location)
	if !strings.Contains(location, "://") && !strings.Contains(location, "@") {
		location = "https://" + location
	}
	endpoint, err := transport.NewEndpoint(location)
	if err != nil {
		return "", location
	}
	return endpoint.Host, endpoint.Path
}

// Hostname is a repository URL's host, without its port.
func Hostname(location string) string {
	host, _ := parseLocation(location)
	return host
}

// RepositoryName is equal for all the URLs of one repository, whatever their
// case, scheme, user, port and suffix. It must never decide access.
func RepositoryName(location string) string {
	host, path := parseLocation(strings.ToLower(location))
	// GitLab and GitHub serve SSH on port 443 under these names.
	host = strings.TrimPrefix(host, "altssh.")
	host = strings.TrimPrefix(host, "ssh.")
	path = strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	if host == azureDevOpsHost || strings.HasSuffix(host, ".visualstudio.com") {
		return azureDevOpsName(host, path)
	}
	return host + "/" + path
}

// lastKey spares most calls of RepositoryKey their parsing, as lastNormalized does.
var lastKey atomic.Pointer[normalizedURL]

// RepositoryKey is RepositoryName, but tells apart two web servers on different ports of one host.
// It is for deciding who waits for whom, where one that hangs must not hold up the other.
func RepositoryKey(location string) string {
	last := lastKey.Load()
	if last == nil || last.given != location {
		last = &normalizedURL{given: location, normal: withWebPort(RepositoryName(location), location)}
		lastKey.Store(last)
	}
	return last.normal
}

func withWebPort(name, location string) string {
	parsed, err := url.Parse(strings.TrimSpace(location))
	isWeb := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if !isWeb || slices.Contains([]string{"", "80", "443"}, parsed.Port()) {
		return name
	}
	host, path, _ := strings.Cut(name, "/")
	return host + ":" + parsed.Port() + "/" + path
}

const azureDevOpsHost = "dev.azure.com"

// azureDevOpsName gives organization/project/repository, which each of Azure's kinds of address spells in its own way.
func azureDevOpsName(host, path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		path = plain
	}
	path, overSSH := strings.CutPrefix(path, "v3/")
	if organization, isOldHost := strings.CutSuffix(host, ".visualstudio.com"); isOldHost && !overSSH {
		path = organization + "/" + strings.TrimPrefix(path, "defaultcollection/")
	}
	// A repository that has its project's name may leave the project out.
	if before, name, found := strings.Cut(path, "/_git/"); found && !strings.Contains(before, "/") {
		path = before + "/" + name + "/" + name
	}
	return azureDevOpsHost + "/" + strings.Replace(path, "/_git/", "/", 1)
}
