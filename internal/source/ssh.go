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

func hostKeys(a access, endpoint *transport.Endpoint, interactive bool) (gitssh.HostKeyCallbackHelper, error) {
	if a.Insecure {
		acceptAny := ssh.InsecureIgnoreHostKey() //nolint:gosec // The repository's Secret asks for it.
		return gitssh.HostKeyCallbackHelper{HostKeyCallback: acceptAny}, nil
	}
	if a.knownHosts == "" && interactive {
		// With no callback, go-git reads the person's own known_hosts.
		return gitssh.HostKeyCallbackHelper{}, nil
	}

	// The library reads only files.
	file, err := writeTemporary(a.knownHosts + "\n")
	if err != nil {
		return gitssh.HostKeyCallbackHelper{}, err
	}
	defer os.Remove(file)
	known, err := gitssh.NewKnownHostsDb(file)
	if err != nil {
		return gitssh.HostKeyCallbackHelper{},
			errors.New("ConfigMap argocd-ssh-known-hosts-cm is not in OpenSSH's known_hosts format: correct it")
	}

	address := net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort)))
	return gitssh.HostKeyCallbackHelper{
		HostKeyAlgorithms: known.HostKeyAlgorithms(address),
		HostKeyCallback:   explainUnknownKey(known.HostKeyCallback()),
	}, nil
}

func writeTemporary(content string) (string, error) {
	file, err := os.CreateTemp("", "flotilla-known-hosts-")
	if err != nil {
		return "", err
	}
	_, writeErr := file.WriteString(content)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

func explainUnknownKey(check ssh.HostKeyCallback) ssh.HostKeyCallback {
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		if err := check(host, remote, key); err != nil {
			return fmt.Errorf("the host key %s of %s is not a known one: "+
				"if it is genuine, add it to ConfigMap argocd-ssh-known-hosts-cm", ssh.FingerprintSHA256(key), host)
		}
		return nil
	}
}
