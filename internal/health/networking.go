package health

import (
	"cmp"
	"slices"
)

func gateway(c *custom) Status {
	listeners := c.entries(c.status, "listeners")
	if len(c.conditions) == 0 && len(listeners) == 0 {
		return unobserved
	}
	if c.isBehind(c.conditions.find("Accepted").ObservedGeneration) {
		return unobserved
	}

	all := slices.Clone(c.conditions)
	for _, listener := range listeners {
		all = append(all, c.readConditions(listener)...)
	}
	return gatewayConditions(all)
}

func gatewayRoute(c *custom) Status { return attachments(c, "parents") }

// attachments judges a route by its parents, or a policy by its ancestors. Each has conditions of its own.
func attachments(c *custom, field string) Status {
	var current conditions
	for _, parent := range c.entries(c.status, field) {
		reported := c.readConditions(parent)
		// A Gateway that the route has left may never remove its entry.
		isOld := slices.ContainsFunc(reported, func(condition condition) bool {
			return condition.ObservedGeneration != 0 && c.generation != 0 && condition.ObservedGeneration != c.generation
		})
		if !isOld {
			current = append(current, reported...)
		}
	}

	if len(current) == 0 {
		return progressing("waiting for a Gateway to accept it")
	}
	return gatewayConditions(current)
}

// gatewayConditions takes the conditions of all listeners or parents together, so a type may repeat.
func gatewayConditions(all conditions) Status {
	for _, condition := range all {
		if condition.isFalse() && (condition.Type == "Accepted" || condition.Type == "ResolvedRefs") {
			return degraded(condition.explanation())
		}
	}
	for _, condition := range all {
		if !condition.isTrue() && (condition.Type == "Accepted" || condition.Type == "Programmed") {
			return conditions{condition}.waitingFor(condition.Type)
		}
	}
	return healthy
}

func openShiftRoute(c *custom) Status {
	routers := c.entries(c.status, "ingress")
	if len(routers) == 0 {
		return progressing("waiting for a router to admit it")
	}

	status := healthy
	for _, router := range routers {
		admitted := c.readConditions(router).find("Admitted")
		if admitted.isFalse() {
			return degraded(admitted.explanation())
		}
		if !admitted.isTrue() {
			status = progressing("waiting for router %s to admit it", cmp.Or(router.text("routerName"), "default"))
		}
	}
	return status
}
