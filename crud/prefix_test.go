package crud_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zero/zero/crud"
)

// Such routes would look as if they served one team's rows, and serve every team's.
func TestAPathParameterIsRefused(t *testing.T) {
	for _, c := range []struct{ prefix, path string }{{"/teams/{team}", "/users"}, {"/teams/{id}", "/users"}, {"/v1", "/teams/{team}/users"}} {
		t.Run(c.prefix+c.path, func(t *testing.T) {
			app, db := open(t)
			defer func() {
				if problem := fmt.Sprint(recover()); !strings.Contains(problem, "would not limit the rows") {
					t.Errorf("got the panic %s", problem)
				}
			}()
			crud.Add[User](app.Group(c.prefix), db, c.path, "users")
		})
	}
}
