package health

func certificate(c *custom) Status {
	issuing := c.conditions.find("Issuing")
	if issuing.isTrue() {
		return progressing("it is being issued: %s", issuing.explanation())
	}
	return c.decideBy("Ready")
}

// kyvernoPolicy is never Degraded, because Kyverno reports a failure while it is still setting up its webhooks.
func kyvernoPolicy(c *custom) Status {
	ready := c.conditions.find("Ready")
	// Older versions of Kyverno leave the message empty.
	saysReady := ready.Message == "Ready" || ready.Message == ""
	if ready.isTrue() && ready.Reason == "Succeeded" && saysReady {
		return healthy
	}
	return c.conditions.waitingFor("Ready")
}
