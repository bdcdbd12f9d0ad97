package signin

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const maxSessionsPerPerson = 20

// Session is one browser's sign-in.
type Session struct {
	Person rest.ImpersonationConfig
	// Ended is closed when the person signs out, or the session runs out.
	Ended <-chan struct{}

	id      string
	idToken string
	end     context.CancelFunc
}

// sessions live in memory. A cookie then holds nothing but a random ID, however many groups a person has,
// and signing out really ends it.
type sessions struct {
	mu       sync.Mutex
	byID     map[string]*Session
	byPerson map[string][]*Session
}

func newSessions() *sessions {
	return &sessions{byID: map[string]*Session{}, byPerson: map[string][]*Session{}}
}

func (s *sessions) start(person rest.ImpersonationConfig, idToken string, duration time.Duration) *Session {
	lifetime, end := context.WithTimeout(context.Background(), duration)
	session := &Session{Person: person, Ended: lifetime.Done(), id: rand.Text(), idToken: idToken, end: end}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[session.id] = session
	own := s.byPerson[person.UserName]
	if len(own) >= maxSessionsPerPerson {
		own[len(own)-maxSessionsPerPerson].end()
	}
	s.byPerson[person.UserName] = append(own, session)
	context.AfterFunc(lifetime, func() { s.forget(session) })
	return session
}

func (s *sessions) forget(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, session.id)
	name := session.Person.UserName
	s.byPerson[name] = slices.DeleteFunc(s.byPerson[name], func(other *Session) bool { return other == session })
	if len(s.byPerson[name]) == 0 {
		delete(s.byPerson, name)
	}
}

// find returns nil for a session that has ended.
func (s *sessions) find(id string) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.byID[id]
	if session == nil {
		return nil
	}
	select {
	case <-session.Ended:
		return nil
	default:
		return session
	}
}
