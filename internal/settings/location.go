package settings

import (
	"strings"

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
	return host + "/" + strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}
