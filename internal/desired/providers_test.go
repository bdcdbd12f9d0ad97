package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

func TestBitbucketCloudScanNeedsItsPassword(t *testing.T) {
	password := &v1alpha1.SecretRef{SecretName: "bitbucket", Key: "token"}
	g := &v1alpha1.SCMProviderGenerator{
		Bitbucket: &v1alpha1.SCMProviderBitbucket{Owner: "org", User: "robot", AppPasswordRef: password, AllBranches: true},
	}
	provider, err := readOrganizationProvider(g)
	require.NoError(t, err)
	assert.Equal(t, organizationProvider{
		login:        login{service: scm.Bitbucket, user: "robot", token: password},
		organization: scm.Organization{Name: "org"},
		allBranches:  true,
	}, provider)

	g.Bitbucket.AppPasswordRef = nil
	_, err = readOrganizationProvider(g)
	assert.EqualError(t, err, "appPasswordRef is required")
}
