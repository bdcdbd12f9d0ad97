package live

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// ErrForbidden marks a kind that the controller's identity may not list.
var ErrForbidden = errors.New("grant the controller list and watch on it, or add it to resource.exclusions in argocd-cm")

// shard is what one watch shows. It is a reflector's sink, and the cluster's mutex guards it.
type shard struct {
	cluster *cluster
	kind    *kindCache
	// objects is nil once the kind has been dropped.
	objects map[types.NamespacedName]*Object
	// version is how far the watch has come.
	version string
	// listedAt is when the last list came in.
	listedAt time.Time
	// err is ErrPending until the first list is in.
	err error
	// writtenDuringList holds the replies to our own writes since the list began. It is nil between lists.
	writtenDuringList map[types.NamespacedName]*Object

	// incoming is the list under way. Only the reflector's goroutine uses it.
	incoming []*Object
}

func nameOf(key resource.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

// reduce is for an object that is about to be stored. The cluster's mutex must not be held.
func (s *shard) reduce(whole *unstructured.Unstructured) *Object {
	object := s.cluster.reduce(whole)
	s.cluster.keepForCheck(object, whole)
	return object
}

func (s *shard) beginList() {
	s.incoming = nil

	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	s.writtenDuringList = map[types.NamespacedName]*Object{}
}

func (s *shard) listed(whole *unstructured.Unstructured) {
	s.incoming = append(s.incoming, s.reduce(whole))
}

func (s *shard) abandonList() {
	s.incoming = nil

	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	s.writtenDuringList = nil
}

// endList replaces the shard's objects with the list. It never compares the list with
// the versions that it held before, which mean nothing if the cluster has been restored.
func (s *shard) endList(version string) {
	current := make(map[types.NamespacedName]*Object, len(s.incoming))
	for _, object := range s.incoming {
		current[nameOf(object.Key)] = object
	}
	s.incoming = nil

	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()

	// What we wrote after the list was taken is newer than the list.
	for name, written := range s.writtenDuringList {
		if Newer(written.ResourceVersion, version) {
			current[name] = written
		}
	}
	s.writtenDuringList = nil

	for name, held := range s.objects {
		if current[name] == nil {
			s.put(held.Key, nil, nil)
		}
	}
	for _, object := range current {
		s.put(object.Key, object, nil)
	}
	s.version = version
	s.listedAt = time.Now()
}

func (s *shard) event(change watch.EventType, whole *unstructured.Unstructured) {
	key := resource.NewKey(s.kind.at.GroupKind(), whole.GetNamespace(), whole.GetName())
	version := whole.GetResourceVersion()

	// The echo of our own write is not worth reducing again.
	s.cluster.mu.Lock()
	wasNews := s.isNews(change, key, version)
	s.cluster.mu.Unlock()

	var object *Object
	if wasNews && change != watch.Deleted {
		object = s.reduce(whole)
	}

	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	s.version = version
	if change != watch.Bookmark {
		s.kind.events++
	}
	// A write may have been stored while the object was being reduced.
	if wasNews && s.isNews(change, key, version) {
		s.put(key, object, s.cluster.likelyWriter(change, key, version))
	}
}

// isNews reports whether an event tells more than the shard holds.
func (s *shard) isNews(change watch.EventType, key resource.Key, version string) bool {
	if change == watch.Bookmark {
		return false
	}
	held := s.objects[nameOf(key)]
	if held == nil || Newer(version, held.ResourceVersion) {
		return true
	}
	return change == watch.Deleted && version == held.ResourceVersion
}

// wrote stores the reply to a write, unless the watch is already past it.
func (s *shard) wrote(object *Object, writer *View) {
	name := nameOf(object.Key)
	if s.writtenDuringList != nil && supersedes(object, s.writtenDuringList[name]) {
		s.writtenDuringList[name] = object
	}
	if Newer(object.ResourceVersion, s.version) && supersedes(object, s.objects[name]) {
		s.put(object.Key, object, writer)
	}
}

func supersedes(object, held *Object) bool {
	return held == nil || Newer(object.ResourceVersion, held.ResourceVersion)
}

// put stores an object, or with nil removes one.
func (s *shard) put(key resource.Key, object *Object, writer *View) {
	if s.objects == nil {
		return
	}
	name := nameOf(key)
	before := s.objects[name]

	if object != nil && object.unchecked && s.cluster.hasDependents(object) {
		object = withEarlierHealth(object, before)
		s.kind.checks.add(key)
	}
	if object != nil && object.silence != nil {
		object = s.awaitFirstStatus(object)
	}

	if object == nil {
		delete(s.objects, name)
	} else {
		s.objects[name] = object
	}
	s.cluster.objectChanged(before, object, writer)
}

func (s *shard) report(err error) {
	_, isUnreachable := errors.AsType[*UnreachableError](err)
	switch {
	case apierrors.IsNotFound(err):
		// The kind's CRD is gone, or not yet served everywhere.
		s.cluster.requestDiscovery()
		err = ErrPending
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("%w: %w", err, ErrForbidden)
	case err != nil && !isUnreachable:
		err = fmt.Errorf("cannot watch %s in cluster %s: %w", s.kind.at.GroupKind(), s.cluster.client.server, err)
	}

	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	if sameError(err, s.err) {
		return
	}
	s.err = err
	if err == nil {
		s.kind.wakeServedUsers()
	} else {
		s.kind.wakeUsers()
	}
}

// sameError reports whether two errors, which may be nil, would read the same in a status.
func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }
