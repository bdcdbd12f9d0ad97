package signin

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/rest"
)

// Everyone is a group that all who sign in are in. Kubernetes' own system:authenticated has every ServiceAccount too.
const Everyone = "flotilla:signed-in"

const maxGroups = 1000

// Naming says how a token's claims become the names that Kubernetes knows a person by.
type Naming struct {
	UsernameClaim string
	GroupsClaims  []string
	// Prefix goes before the user's name and each group, so that the provider cannot name one of the cluster's own.
	Prefix string
}

// Claims are those of an ID token. Which there are is up to the provider.
type Claims map[string]any

// Identify refuses a user whose name is reserved for Kubernetes itself, and leaves out such groups.
func (n Naming) Identify(claims Claims) (rest.ImpersonationConfig, error) {
	var person rest.ImpersonationConfig
	name, _ := claims[n.UsernameClaim].(string)
	if name == "" {
		return person, fmt.Errorf("the provider sent no claim %q: ask for its scope in requestedScopes, or change --username-claim", n.UsernameClaim)
	}
	// Some providers let anyone type in any address. Some send the flag as a string.
	verified, isStated := claims["email_verified"]
	usesEmail := n.UsernameClaim == "email" || slices.Contains(n.GroupsClaims, "email")
	if usesEmail && isStated && fmt.Sprint(verified) != "true" {
		return person, fmt.Errorf("the provider has not verified the address of %s", name)
	}
	person.UserName = n.Prefix + name
	if !isOrdinary(person.UserName) {
		return rest.ImpersonationConfig{}, fmt.Errorf("the name %q is reserved for Kubernetes, or has blanks at an end or control characters", person.UserName)
	}

	person.Groups = []string{n.Prefix + Everyone}
	for _, claim := range n.GroupsClaims {
		for _, group := range stringsOf(claims[claim]) {
			if group != "" && isOrdinary(n.Prefix+group) {
				person.Groups = append(person.Groups, n.Prefix+group)
			}
		}
	}
	slices.Sort(person.Groups)
	person.Groups = slices.Compact(person.Groups)
	if len(person.Groups) > maxGroups {
		return rest.ImpersonationConfig{}, fmt.Errorf("%s is in more than %d groups: have the provider send only those that matter", name, maxGroups)
	}
	return person, nil
}

// isOrdinary is false of a name with blanks at an end too, because a header would lose them and become another name.
func isOrdinary(name string) bool {
	return !strings.HasPrefix(name, "system:") && name == strings.TrimSpace(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// stringsOf takes a list or a single string, as which some providers send a person's only group.
func stringsOf(claim any) []string {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	var all []string
	for _, entry := range list {
		if text, isText := entry.(string); isText {
			all = append(all, text)
		}
	}
	return all
}
