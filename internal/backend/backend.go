// Package backend picks among the backends that a program lists when it opens a
// store or a message bus, so that every such package opens alike.
package backend

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zero/zero/config"
)

// A Choice is one backend that the program lists.
type Choice struct {
	// Names are the values that pick it, in any letter case. Errors show the first.
	Names []string
	// EnvVars are the environment variables that show an intent to use it.
	EnvVars []string
}

// Pick returns the index of the choice that key names, or 0 if key is unset.
//
// With key unset, a variable that only another choice reads is an error: the app
// would otherwise start on a local store while its operator believes it shared.
func Pick(cfg *config.Config, key string, choices []Choice) (int, error) {
	if len(choices) == 0 {
		return 0, errors.New("no backend is listed")
	}
	var names []string
	for _, choice := range choices {
		if slices.Contains(names, choice.Names[0]) {
			return 0, fmt.Errorf("the backend %s is listed twice", choice.Names[0])
		}
		names = append(names, choice.Names[0])
	}

	if picked := strings.TrimSpace(cfg.Get(key)); picked != "" {
		for i, choice := range choices {
			if slices.ContainsFunc(choice.Names, func(name string) bool { return strings.EqualFold(name, picked) }) {
				return i, nil
			}
		}
		return 0, fmt.Errorf("%s must be one of the backends that the program lists: %s", key, strings.Join(names, ", "))
	}
	for _, other := range choices[1:] {
		for _, stray := range other.EnvVars {
			if strings.TrimSpace(cfg.Get(stray)) != "" && !slices.Contains(choices[0].EnvVars, stray) {
				return 0, fmt.Errorf("%s is set, but the default backend, %s, does not use it; set %s to one of: %s", stray, names[0], key, strings.Join(names, ", "))
			}
		}
	}
	return 0, nil
}
