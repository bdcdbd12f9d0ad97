package cli

import (
	"strconv"

	"github.com/spf13/pflag"
)

// noTimeout stands for Argo CD's --timeout 0.
const noTimeout = "8760h"

// secondsOrDuration is a duration flag that also takes a plain number of seconds, as Argo CD's commands do.
type secondsOrDuration struct{ pflag.Value }

func acceptSeconds(flag *pflag.Flag) { flag.Value = secondsOrDuration{flag.Value} }

func (s secondsOrDuration) Set(text string) error {
	seconds, err := strconv.ParseUint(text, 10, 64)
	switch {
	case err != nil:
		return s.Value.Set(text)
	case seconds == 0:
		return s.Value.Set(noTimeout)
	}
	return s.Value.Set(text + "s")
}
