package backend_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/backend"
)

func TestOneKeyPicksAndStrayKeysAreAnError(t *testing.T) {
	file := backend.Choice{Names: []string{"file"}, EnvVars: []string{"PATH", "SHARED"}}
	server := backend.Choice{Names: []string{"server", "remote"}, EnvVars: []string{"HOST", "SHARED"}}
	for _, test := range []struct {
		settings map[string]string
		choices  []backend.Choice
		want     string
	}{
		{nil, []backend.Choice{file, server}, "0 <nil>"},
		{map[string]string{"SHARED": "x", "PATH": "x"}, []backend.Choice{file, server}, "0 <nil>"},
		{map[string]string{"KIND": " Remote ", "PATH": "x"}, []backend.Choice{file, server}, "1 <nil>"},
		{map[string]string{"KIND": "file", "HOST": "x"}, []backend.Choice{file, server}, "0 <nil>"},
		{map[string]string{"HOST": "private"}, []backend.Choice{file, server}, "HOST is set, but the default backend, file, does not use it; set KIND"},
		{map[string]string{"KIND": "private"}, []backend.Choice{file, server}, "KIND must be one of the backends that the program lists: file, server"},
		{nil, []backend.Choice{file, file}, "listed twice"},
		{nil, nil, "no backend"},
	} {
		got := fmt.Sprint(backend.Pick(config.FromMap(test.settings), "KIND", test.choices))
		if !strings.Contains(got, test.want) || strings.Contains(got, "private") {
			t.Errorf("%v: got %s, want %s", test.settings, got, test.want)
		}
	}
}
