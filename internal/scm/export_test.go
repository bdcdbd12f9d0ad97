package scm

import "time"

// AgeConnections has every Secret read again, as if the connections had reached their age.
func (c *Cache) AgeConnections() {
	for _, s := range c.sessions {
		s.checkedAt = time.Time{}
	}
}
