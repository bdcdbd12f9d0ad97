package settings

import "regexp"

// A user name alone may be a token over HTTP, but is harmless over SSH.
var credentialsInURL = regexp.MustCompile(`(?i)\b((?:https?|oci|socks5h?)://)[^/\s"]+@|(://[^/\s:@"]*:)[^/\s"]+@`)

// DisplayURL hides the credentials in every URL that the text holds.
func DisplayURL(text string) string { return credentialsInURL.ReplaceAllString(text, "$1$2***@") }
