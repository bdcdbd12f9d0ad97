// Package engine makes one Application's cluster match its sources. It has the
// stages that follow admission, and each returns the input of the next:
//
//	Render   render.go   the app's sources       → marked objects
//	Compare  compare.go  those, and live objects → same, differs, missing, extra or another app's
//	Decide   decide.go   that, and the last try  → start, resume, retry or wait
//	Plan     plan.go     the comparison          → phases and waves of tasks
//	Run      run.go      the plan                → writes, and their results
//
// Compare, Decide and Plan do no I/O. observe.go and dryrun.go gather what Compare
// needs, operation.go has the states of an operation, and teardown.go does what
// the finalizers of a deleted app ask for. Deletions are left to package deletion.
//
// No stage waits. A reconcile goes as far as it can, records that in the
// Application's status, and runs again when a watch shows a change. All that a
// restart needs is in that status and in the cluster.
package engine
