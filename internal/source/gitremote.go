package source

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
)

func init() {
	// go-git hides multi_ack, without which Azure DevOps refuses to send anything.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

var errNotAdvertised = errors.New("the server sends only commits that a ref names")

// gitRemote speaks the upload-pack protocol to one repository.
type gitRemote struct {
	access    access
	options   *Options
	endpoint  *transport.Endpoint
	transport transport.Transport
	// client is nil over SSH.
	client *http.Client
	// auth returns nil over HTTP, where the client adds the credentials.
	auth func() (transport.AuthMethod, error)
	// lastAnswer is nil over SSH, where every session begins with the advertisement.
	lastAnswer *httpAnswer
}

// httpAnswer is what a fetch over HTTP must know of the server's advertisement.
type httpAnswer struct {
	// endpoint is where any redirect led.
	endpoint     transport.Endpoint
	capabilities *capability.List
}

func newGitRemote(a access, options *Options) (*gitRemote, error) {
	endpoint, err := transport.NewEndpoint(a.URL)
	if err != nil {
		return nil, errors.New("that is not a URL: correct it")
	}
	r := &gitRemote{access: a, options: options, endpoint: endpoint}
	switch endpoint.Protocol {
	case "http", "https":
		r.client, err = newHTTPClient(a, options)
		if err != nil {
			return nil, err
		}
		endpoint.User = ""
		endpoint.Password = ""
		r.transport = githttp.NewClient(r.client)
		r.auth = func() (transport.AuthMethod, error) { return nil, nil }
	case "ssh":
		endpoint.Proxy.URL = a.socksProxy(endpoint.Host)
		r.transport = gitssh.DefaultClient
		r.auth = func() (transport.AuthMethod, error) { return sshAuth(a, endpoint, options.Interactive) }
	default:
		return nil, errors.New("only https://, http:// and SSH URLs are fetched: to preview a local folder, pass --repo URL=DIR")
	}
	return r, nil
}

// session gives use the server's advertisement, and ends the session afterwards.
func (r *gitRemote) session(ctx context.Context, use func(transport.UploadPackSession, *packp.AdvRefs) error) error {
	auth, err := r.auth()
	if err != nil {
		return err
	}
	// go-git rewrites the endpoint when it is redirected.
	endpoint := *r.endpoint
	session, err := openSession(ctx, func() (transport.UploadPackSession, error) {
		return r.transport.NewUploadPackSession(&endpoint, auth)
	})
	if err != nil {
		return err
	}
	defer session.Close()
	// Over SSH, closing is the only way to interrupt a read.
	stopWatchingContext := context.AfterFunc(ctx, func() { _ = session.Close() })
	defer stopWatchingContext()
	advertised, err := session.AdvertisedReferencesContext(ctx)
	// go-git reads 40 digits of the first hash, and says this if more follow.
	if err != nil && strings.Contains(err.Error(), "no space after hash") {
		return errSHA256
	}
	if err != nil {
		return err
	}
	if r.client != nil {
		r.lastAnswer = &httpAnswer{endpoint: endpoint, capabilities: advertised.Capabilities}
	}
	return use(session, advertised)
}

// sessionFor is session, but spares a request for a commit that the server has just listed.
func (r *gitRemote) sessionFor(ctx context.Context, request fetchRequest, use func(transport.UploadPackSession, *packp.AdvRefs) error) error {
	if request.justListed == nil || r.lastAnswer == nil {
		return r.session(ctx, use)
	}
	session, err := r.transport.NewUploadPackSession(&r.lastAnswer.endpoint, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session, &packp.AdvRefs{References: request.justListed, Capabilities: r.lastAnswer.capabilities})
}

// openSession bounds the SSH handshake, which takes no context.
func openSession(ctx context.Context, open func() (transport.UploadPackSession, error)) (transport.UploadPackSession, error) {
	type result struct {
		session transport.UploadPackSession
		err     error
	}
	done := make(chan result)
	go func() {
		session, err := open()
		select {
		case done <- result{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case opened := <-done:
		return opened.session, opened.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *gitRemote) list(ctx context.Context) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	var refs listing
	err := r.session(ctx, func(_ transport.UploadPackSession, advertised *packp.AdvRefs) error {
		refs = newListing(advertised)
		return nil
	})
	return refs, err
}

func newListing(advertised *packp.AdvRefs) listing {
	refs := maps.Clone(advertised.References)
	for name, commit := range advertised.Peeled {
		refs[tagObject+name] = refs[name]
		refs[name] = commit
	}
	if advertised.Head != nil {
		refs["HEAD"] = *advertised.Head
		// A link reads HEAD:refs/heads/main.
		for _, link := range advertised.Capabilities.Get(capability.SymRef) {
			refs[strings.Replace(link, ":", " ", 1)] = *advertised.Head
		}
	}
	return refs
}

// fetchRequest says what to download, in the terms of git's protocol.
type fetchRequest struct {
	wants, haves, shallows []plumbing.Hash
	// everything wants all branches and tags.
	everything bool
	depth      int
	// maxBytes, unless it is zero, lowers the limit on the pack's size.
	maxBytes int64
	// justListed, if set, holds branches that the server has just listed, and that name all the wants.
	justListed map[string]plumbing.Hash
}

// fetch downloads a pack. It also returns the commits in it whose parents were left out.
func (r *gitRemote) fetch(ctx context.Context, request fetchRequest) (*pack, []plumbing.Hash, error) {
	maxBytes := r.options.Limits.PackBytes
	if request.maxBytes > 0 {
		maxBytes = min(maxBytes, request.maxBytes)
	}

	var fetched *pack
	var shallows []plumbing.Hash
	err := r.sessionFor(ctx, request, func(session transport.UploadPackSession, advertised *packp.AdvRefs) error {
		upload, err := request.encode(advertised)
		if err != nil {
			return err
		}
		response, err := session.UploadPack(ctx, upload)
		if err != nil {
			return err
		}
		defer response.Close()

		var body io.Reader = response
		if upload.Capabilities.Supports(capability.Sideband64k) {
			body = sideband.NewDemuxer(sideband.Sideband64k, response)
		}
		shallows = response.Shallows
		fetched, err = readPack(limit(body, maxBytes, flagPackSize))
		return err
	})
	fetches.WithLabelValues(resultLabel(err)).Inc()
	return fetched, shallows, err
}

func (f fetchRequest) encode(advertised *packp.AdvRefs) (*packp.UploadPackRequest, error) {
	upload := packp.NewUploadPackRequest()
	upload.Haves = f.haves
	upload.Shallows = slices.Clone(f.shallows)
	if f.everything {
		upload.Wants = listing(advertised.References).tips()
	}
	for _, want := range f.wants {
		wanted, err := advertisedAs(advertised, want)
		if err != nil {
			return nil, err
		}
		upload.Wants = append(upload.Wants, wanted)
	}

	wished := []capability.Capability{capability.Sideband64k, capability.OFSDelta, capability.NoProgress, capability.Shallow}
	if len(f.haves) == 0 {
		// go-git cannot read a negotiation in this mode, but without haves there is none.
		wished = append(wished, capability.MultiACKDetailed)
	}
	for _, c := range wished {
		if advertised.Capabilities.Supports(c) {
			if err := upload.Capabilities.Set(c); err != nil {
				return nil, err
			}
		}
	}
	if upload.Capabilities.Supports(capability.Shallow) {
		upload.Depth = packp.DepthCommits(f.depth)
	}
	return upload, nil
}

// advertisedAs finds the hash by which the server will send a commit.
func advertisedAs(advertised *packp.AdvRefs, commit plumbing.Hash) (plumbing.Hash, error) {
	var viaTag plumbing.Hash
	for name, hash := range advertised.References {
		if hash == commit {
			return hash, nil
		}
		if advertised.Peeled[name] == commit {
			viaTag = hash
		}
	}
	if !viaTag.IsZero() {
		return viaTag, nil
	}

	isHead := advertised.Head != nil && *advertised.Head == commit
	if isHead || advertised.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return commit, nil
	}
	return commit, errNotAdvertised
}
