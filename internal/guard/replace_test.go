package guard

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestReplacementGuards(t *testing.T) {
	takesOthers := ruling{Keep, "TakesOthers"}
	cases := map[string]struct {
		replacement Replacement
		want        ruling
	}{
		"an ordinary object":         {Replacement{Key: secretKey}, deleted},
		"a hook's namesake":          {Replacement{Key: secretKey, IsStranger: true}, ruling{Keep, "NotAHook"}},
		"a hook outside the project": {Replacement{Key: secretKey, Forbidden: errors.New("no")}, ruling{Keep, "ProjectForbids"}},
		"a hook of another app":      {Replacement{Key: secretKey, OtherOwner: "other"}, ruling{Keep, "OwnedElsewhere"}},
		"a Namespace":                {Replacement{Key: namespaceKey}, takesOthers},
		"a CRD":                      {Replacement{Key: definitionKey}, takesOthers},
		"an Application":             {Replacement{Key: resource.NewKey(resource.Application, "argocd", "web")}, takesOthers},
		"a set":                      {Replacement{Key: resource.NewKey(resource.Set, "argocd", "web")}, takesOthers},
		"a source":                   {Replacement{Key: resource.NewKey(resource.AppsSource, "argocd", "web")}, takesOthers},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, rulingOf(c.replacement.Judge()))
		})
	}
}
