package controlplane

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// This file reads whole apps from the API server, for a replica that has only their summaries.

const (
	readTimeout = time.Minute
	// advanceReadsAtOnce leaves room for the apps that the replica serves already.
	advanceReadsAtOnce = 4
	// advanceLife is how long an app that was read in advance waits for its takeover.
	advanceLife = time.Minute
)

// fromServersCache spares the API server most of its work. The answer may be out of date.
var fromServersCache = metav1.GetOptions{ResourceVersion: "0"}

// ReadApp asks the API server for the newest version of a whole app.
func (p *Plane) ReadApp(ctx context.Context, name types.NamespacedName) (*v1alpha1.Application, error) {
	return p.readApp(ctx, name, metav1.GetOptions{})
}

// ReadWhole gives the version that a summary was made from, or else the newest.
func (p *Plane) ReadWhole(ctx context.Context, summary *v1alpha1.Application) (*v1alpha1.Application, error) {
	name := client.ObjectKeyFromObject(summary)
	early := p.findReadInAdvance(summary)
	p.inAdvance.Delete(name)
	if early != nil {
		return early, nil
	}
	cached, err := p.readApp(ctx, name, fromServersCache)
	if err == nil && cached.ResourceVersion == summary.ResourceVersion {
		return cached, nil
	}
	return p.ReadApp(ctx, name)
}

// ReadInAdvance fetches the apps behind some summaries, so that ReadWhole need not. It stops at the first failure.
func (p *Plane) ReadInAdvance(ctx context.Context, summaries []*v1alpha1.Application) error {
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(advanceReadsAtOnce)
	for _, summary := range summaries {
		if readCtx.Err() == nil && p.findReadInAdvance(summary) == nil {
			reads.Go(func() error { return p.readInAdvance(readCtx, client.ObjectKeyFromObject(summary)) })
		}
	}
	return cmp.Or(reads.Wait(), ctx.Err())
}

func (p *Plane) readInAdvance(ctx context.Context, name types.NamespacedName) error {
	whole, err := p.readApp(ctx, name, fromServersCache)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	p.inAdvance.Store(name, whole)
	time.AfterFunc(advanceLife, func() { p.inAdvance.Delete(name) })
	return nil
}

// findReadInAdvance gives nil unless the very version that a summary was made from has been read.
func (p *Plane) findReadInAdvance(summary *v1alpha1.Application) *v1alpha1.Application {
	found, _ := p.inAdvance.Load(client.ObjectKeyFromObject(summary))
	whole, _ := found.(*v1alpha1.Application)
	if whole == nil || whole.ResourceVersion != summary.ResourceVersion {
		return nil
	}
	return whole
}

// readApp decodes an app as the cache does.
func (p *Plane) readApp(ctx context.Context, name types.NamespacedName, options metav1.GetOptions) (*v1alpha1.Application, error) {
	request := p.argo.Get().Timeout(readTimeout).Namespace(name.Namespace).Resource("applications").Name(name.Name)
	body, err := bodyOf(request.VersionedParams(&options, metav1.ParameterCodec).Do(ctx))
	if err != nil {
		return nil, err
	}
	app, err := decodeApplication(body, p.tolerant)
	if err != nil {
		return nil, err
	}
	Compact(app)
	return app, nil
}
