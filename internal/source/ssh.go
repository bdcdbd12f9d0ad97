package source

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
)

// sshAuth uses the Secret's key and the known-hosts ConfigMap. Only for a
// person at a terminal does it fall back to their agent and known_hosts.
func sshAuth(a access, endpoint *transport.Endpoint, interactive bool) (transport.AuthMethod, error) {
	user := cmp.Or(endpoint.User, "git")
	hosts, err := hostKeys(a, endpoint, interactive)
	if err != nil {
		return nil, err
	}
	if a.SSHPrivateKey != "" {
		signer, err := ssh.ParsePrivateKey([]byte(a.SSHPrivateKey))
		if err != nil {
			return nil, fmt.Errorf("sshPrivateKey of Secret %q must be a private key with no passphrase: %w", a.Secret, err)
		}
		return &gitssh.PublicKeys{User: user, Signer: signer, HostKeyCallbackHelper: hosts}, nil
	}
	if !interactive {
		return nil, errors.New("an SSH URL needs a key: add a repository Secret with sshPrivateKey")
	}
	agent, err := gitssh.NewSSHAgentAuth(user)
	if err != nil {
		return nil, fmt.Errorf("start an SSH agent, or pass a repository Secret or --repo: %w", err)
	}
	agent.HostKeyCallbackHelper = hosts
	return agent, nil
}

func hostKeys(a access, endpoint *transport.Endpoint, interactive bool) (hosts gitssh.HostKeyCallbackHelper, err error) {
	if a.Insecure {
		hosts.HostKeyCallback = ssh.InsecureIgnoreHostKey() //nolint:gosec // The repository's Secret asks for it.
		return hosts, nil
	}
	if a.knownHosts == "" && interactive {
		return hosts, nil
	}
	// The library reads only files.
	file, err := os.CreateTemp("", "flotilla-known-hosts-")
	if err != nil {
		return hosts, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(a.knownHosts + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return hosts, err
	}
	known, err := gitssh.NewKnownHostsDb(file.Name())
	if err != nil {
		return hosts, errors.New("ConfigMap argocd-ssh-known-hosts-cm is not in OpenSSH's known_hosts format: correct it")
	}
	check := known.HostKeyCallback()
	hosts.HostKeyAlgorithms = known.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))))
	hosts.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		if check(host, remote, key) != nil {
			return fmt.Errorf("the host key %s of %s is not a known one: if it is genuine, add it to ConfigMap argocd-ssh-known-hosts-cm",
				ssh.FingerprintSHA256(key), host)
		}
		return nil
	}
	return hosts, nil
}
