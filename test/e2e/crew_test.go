package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// crew is a world with several replicas, and clusters for them to share. The world's controller is any replica that runs.
type crew struct {
	*world
	// replicas has all that were ever started.
	replicas []*harness.Controller
	// addresses is by the name of the cluster.
	addresses map[string]string
}

func newCrew(t *testing.T) *crew {
	return &crew{world: newIdleWorld(t), addresses: map[string]string{}}
}

// addCluster registers another address of the one API server.
func (c *crew) addCluster(name string, proxy http.Handler, namespaces ...string) {
	c.addresses[name] = localcluster.Listen(c, proxy).URL
	c.secret(name, "cluster", map[string]string{"name": name, "server": c.addresses[name], "namespaces": strings.Join(namespaces, ",")})
}

// addClusters gives each a namespace of its name, as if that were all of it.
func (c *crew) addClusters(names ...string) {
	for _, name := range names {
		c.at(name).create()
		c.addCluster(name, localcluster.Proxy(c, c.installation.User.Config), c.at(name).namespace)
	}
}

func (c *crew) at(cluster string) place { return c.in("$NS-" + cluster) }

// toCluster is a patch of an Application.
func toCluster(name string) string {
	return fmt.Sprintf("spec: {destination: {server: null, name: %q, namespace: %q}}", name, "$NS-"+name)
}

func (c *crew) join(count int, flags ...string) {
	for range count {
		c.start(append([]string{"--leader-elect"}, flags...)...)
		c.replicas = append(c.replicas, c.controller)
	}
}

func (c *crew) running() []*harness.Controller {
	return slices.DeleteFunc(slices.Clone(c.replicas), (*harness.Controller).Ended)
}

// avoid has webhooks sent to another replica.
func (c *crew) avoid(replica *harness.Controller) {
	for _, other := range c.running() {
		if other != replica {
			c.controller = other
		}
	}
}

func (c *crew) stop(replica *harness.Controller, signal os.Signal) error {
	c.avoid(replica)
	return replica.Stop(signal)
}

func (c *crew) freeze(replica *harness.Controller) (thaw func()) {
	c.avoid(replica)
	require.NoError(c, replica.Signal(syscall.SIGSTOP))
	return func() { _ = replica.Signal(syscall.SIGCONT) } // It may have been killed meanwhile.
}

var joined = regexp.MustCompile(`msg="Joined the replicas" replica=(\S+)`)

func identityOf(replica *harness.Controller) string {
	return joined.FindStringSubmatch(replica.Log())[1]
}

// serversOf lists the running replicas whose logs say that they serve a cluster. A frozen one may be wrong about that.
func (c *crew) serversOf(cluster string) []*harness.Controller {
	about := `a cluster" cluster=` + c.addresses[cluster] + " "
	return slices.DeleteFunc(c.running(), func(replica *harness.Controller) bool {
		log := replica.Log()
		return strings.Count(log, `"Serving `+about) == strings.Count(log, `"No longer serving `+about)
	})
}

// awaitApart waits until each cluster has a replica to itself, and returns those in the same order.
func (c *crew) awaitApart(clusters ...string) (servers []*harness.Controller) {
	c.Helper()
	c.await(func() error {
		servers = nil
		for _, cluster := range clusters {
			found := c.serversOf(cluster)
			if len(found) != 1 || slices.Contains(servers, found[0]) {
				return fmt.Errorf("the cluster %s has %d replicas, or shares one", cluster, len(found))
			}
			servers = append(servers, found[0])
		}
		return nil
	})
	return servers
}

func (c *crew) leader() (leader *harness.Controller) {
	c.Helper()
	c.await(func() error {
		i := slices.IndexFunc(c.running(), func(replica *harness.Controller) bool { return strings.Contains(replica.Log(), "msg=Leading") })
		if i >= 0 {
			leader = c.running()[i]
		}
		return expect(i >= 0, true)
	})
	return leader
}

// awayFromLeader picks, of some clusters that are apart, one that the leader does not serve.
func (c *crew) awayFromLeader(clusters ...string) string {
	c.Helper()
	leader := c.leader()
	return clusters[slices.IndexFunc(c.awaitApart(clusters...), func(server *harness.Controller) bool { return server != leader })]
}

func logsOf(replicas []*harness.Controller) string {
	var all strings.Builder
	for _, replica := range replicas {
		all.WriteString(replica.Log())
	}
	return all.String()
}
