package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

// An API server that cannot stream a list (sendInitialEvents) reads each Application from etcd, which takes it four times as long as to
// answer from its watch cache. But that cache may lack the last process's writes, and the server cannot tell whether it does.
// It can wait until its cache has a given write to an Application. So a new process makes one, and asks for a list that is no older.
//
// That write comes before the process has a Lease, and may be to another replica's app. It is safe, because nothing acts on the annotation.

const (
	// manyApps is the size of a fleet from which that is worth a write. etcd gives fewer within a second.
	manyApps = 1000
	// sampleSize is how many apps are looked at for one to write to.
	sampleSize = 20
	// stampTimeout leaves an admission webhook that hangs less time than etcd's list would take.
	stampTimeout = 3 * time.Second
	// listTimeout is the API server's own default. The list's connection has no pings that would notice a proxy that hangs.
	listTimeout = time.Minute
)

var errSmallFleet = errors.New("the fleet is small")

// listFromCache gives all Applications, with every write that was made before the call.
func (s *applicationSource) listFromCache(ctx context.Context) (*metainternalversion.List, error) {
	stamped, err := s.chooseAppToStamp(ctx)
	if err != nil {
		return nil, err
	}
	version, err := s.stamp(ctx, stamped)
	if err != nil {
		return nil, fmt.Errorf("cannot annotate the Application %s: %w", stamped, err)
	}
	s.log.Info("Annotated", "app", s.home+"/"+stamped, "cause", "a write lets the API server list the Applications from its cache")
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	sinceWrite := metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	list, err := s.listPage(ctx, s.request(s.bulk, sinceWrite))
	if err != nil {
		return nil, err
	}
	// After a restore of etcd, a cache from before it has higher versions, and so passes for newer.
	hasWrite := slices.ContainsFunc(list.Items, func(item runtime.Object) bool {
		app := item.(*v1alpha1.Application)
		return app.Namespace == s.home && app.Name == stamped && app.ResourceVersion == version
	})
	if !hasWrite {
		return nil, fmt.Errorf("the API server's cache has another version of the Application %s than was just written", stamped)
	}
	return list, nil
}

// chooseAppToStamp takes one with a memo, which suggests that it is this installation's and that no sync is under way.
func (s *applicationSource) chooseAppToStamp(ctx context.Context) (name string, err error) {
	request := s.client.Get().Namespace(s.home).Resource("applications").Param("limit", fmt.Sprint(sampleSize))
	sampled := 0
	header, err := s.eachApp(ctx, request, func(app *v1alpha1.Application) {
		sampled++
		if name == "" && app.Annotations[v1alpha1.AnnotationMemo] != "" && app.DeletionTimestamp == nil {
			name = app.Name
		}
		// This is for AppArrived, which fetches the app's repositories while the server begins the long list.
		// It has a goroutine, because IsElsewhere comes first and may wait for the settings.
		go s.shrink(app)
	})
	switch {
	case err != nil:
		return "", err
	case int64(sampled)+ptr.Deref(header.RemainingItemCount, 0) < manyApps:
		return "", errSmallFleet
	case name == "":
		return "", fmt.Errorf("none of the first %d Applications is Synced and at rest", sampleSize)
	}
	return name, nil
}

// stamp gives the resource version of its write.
func (s *applicationSource) stamp(ctx context.Context, name string) (string, error) {
	change := metav1.PartialObjectMetadata{}
	change.Annotations = map[string]string{v1alpha1.AnnotationListedAt: time.Now().UTC().Format(time.RFC3339Nano)}
	patch, _ := json.Marshal(change) // An API type always encodes.

	request := s.client.Patch(types.MergePatchType).Namespace(s.home).Resource("applications").Name(name)
	var written metav1.PartialObjectMetadata
	if err := readReply(request.Timeout(stampTimeout).Body(patch).Do(ctx), &written); err != nil {
		return "", err
	}
	// If a webhook has dropped the annotation, nothing was written, and the version is an old one.
	if written.Annotations[v1alpha1.AnnotationListedAt] != change.Annotations[v1alpha1.AnnotationListedAt] {
		return "", errors.New("the annotation " + v1alpha1.AnnotationListedAt + " was not stored")
	}
	return written.ResourceVersion, nil
}

// bodyOf fails with the server's own words, which only Result.Error has.
func bodyOf(result rest.Result) ([]byte, error) {
	body, _ := result.Raw()
	return body, result.Error()
}

func readReply(result rest.Result, into any) error {
	body, err := bodyOf(result)
	if err != nil {
		return err
	}
	return kubejson.Unmarshal(body, into)
}
