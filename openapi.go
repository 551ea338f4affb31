package zero

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/zero/zero/internal/apidocs"
	"github.com/zero/zero/internal/content"
	"github.com/zero/zero/internal/routing"
)

// servesAPIDocs keeps a route such as /* from hiding the API's description. One
// that names /.well-known is taken to mean it.
func (a *App) servesAPIDocs(target routing.Target, found *route) bool {
	return apidocs.IsPath(target.Path) && isGetOrHead(target.Method) &&
		(found == nil || !strings.HasPrefix(found.Pattern, "/.well-known/")) && (a.routes.openAPI != nil || a.hasOpenAPIFile())
}

func (a *App) serveAPIDocs(ctx *Context) error {
	switch {
	case ctx.request.URL.Path != apidocs.SpecPath:
		return notFoundIfMissing(apidocs.ServeUI(ctx.Response(), ctx.request))
	case a.routes.openAPI == nil:
		return notFoundIfMissing(a.serveOpenAPIFile(ctx))
	}
	document, err := a.routes.openAPI()
	if err != nil {
		return err
	}
	return document.Serve(ctx.Response(), ctx.request)
}

// ServeOpenAPI serves what generate returns at /.well-known/openapi.json, with
// Swagger UI at /.well-known/swagger. Package api calls it. Only the first call
// counts. The app does not start if generate fails, or if the static directory
// has an openapi.json too.
func (a *App) ServeOpenAPI(generate func(*App) ([]byte, error)) {
	if a.routes.openAPI != nil {
		return
	}
	a.routes.openAPI = sync.OnceValues(func() (*content.File, error) {
		if a.hasOpenAPIFile() {
			return nil, errors.New("typed routes generate openapi.json, so remove the one in the static directory")
		}
		document, err := generate(a)
		if err != nil {
			return nil, fmt.Errorf("generating openapi.json: %w", err)
		}
		return content.NewFile(apidocs.SpecFile, document, content.Validators{}), nil
	})
}

// checkOpenAPI generates the document, if there is one, now that all routes are there.
func (a *App) checkOpenAPI() (err error) {
	if a.routes.openAPI != nil {
		_, err = a.routes.openAPI()
	}
	return err
}
