package zero

import (
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/zero/zero/internal/apidocs"
	"github.com/zero/zero/internal/content"
	"github.com/zero/zero/internal/routing"
)

// serveStatic answers with a file of STATIC_DIR, or writes nothing and returns
// [fs.ErrNotExist]. The request was routed and authorized by its own path, so a
// file that has another path is checked again by that one.
func (a *App) serveStatic(ctx *Context) error {
	if a.static == nil || !isGetOrHead(ctx.request.Method) {
		return fs.ErrNotExist
	}
	err := a.serveRequestedFile(ctx)
	if a.settings.staticFallback != "" && errors.Is(err, fs.ErrNotExist) {
		return a.serveFallback(ctx)
	}
	return err
}

func (a *App) serveRequestedFile(ctx *Context) error {
	switch path := withLeadingSlash(ctx.request.URL.Path); { // http.StripPrefix may remove it
	case path == apidocs.SpecPath && a.hasOpenAPIFile():
		return a.serveOpenAPIFile(ctx)
	case path != ctx.state.match.Path && a.findGetRoute(path) != nil:
		// The request missed the route: it escaped a slash, or middleware chose another path to route by.
		return fs.ErrNotExist
	case strings.HasSuffix(path, "/") && a.findGetRoute(path+"index.html").isGuarded():
		return fs.ErrNotExist // middleware.Roles has applied the index page's rules already
	}
	return a.static.Serve(ctx.Response(), ctx.request)
}

// serveFallback answers a browser's navigation with the page of a single-page app.
func (a *App) serveFallback(ctx *Context) error {
	if strings.HasPrefix(ctx.request.URL.Path, "/.well-known/") {
		return fs.ErrNotExist
	}
	ctx.Response().Header().Add("Vary", "Accept")
	path := withLeadingSlash(a.settings.staticFallback)
	if !content.Accepts(ctx.request, "Accept", "text/html") || a.findGetRoute(path).isGuarded() {
		return fs.ErrNotExist
	}
	return a.serveIfAuthorized(ctx, path)
}

// hasStaticFile reports whether name is a file's own name, and not that of a directory with an index page.
func (a *App) hasStaticFile(name string) bool {
	return a.static != nil && a.static.Has(name) && !strings.HasSuffix(name, "/") && !a.static.Has(name+"/")
}

func (a *App) hasOpenAPIFile() bool { return a.static != nil && a.static.Has(apidocs.SpecFile) }

func (a *App) serveOpenAPIFile(ctx *Context) error {
	const path = "/" + apidocs.SpecFile
	if rt := a.findGetRoute(path); rt.isGuarded() && rt.Pattern == path { // one such as /* hides no API docs
		return fs.ErrNotExist
	}
	return a.serveIfAuthorized(ctx, path)
}

// serveIfAuthorized answers with the file at path, or with RBAC_CONFIG's refusal of a request for it.
func (a *App) serveIfAuthorized(ctx *Context, path string) (err error) {
	forFile := *ctx.request
	forFile.URL = &url.URL{Path: path}
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { err = a.static.Serve(w, r) })
	wrap(serve, a.protection.authorize).ServeHTTP(ctx.Response(), &forFile)
	return err
}

func (a *App) findGetRoute(path string) *route {
	return a.routes.table.Find(routing.Target{Method: http.MethodGet, Path: path}).Route
}

// isGuarded reports whether anything of rt's own, or its group's, could refuse a request. It may be nil.
func (rt *route) isGuarded() bool {
	return rt != nil && (rt.needsPermission() || rt.grouped || len(rt.Middleware) > 0)
}

func withLeadingSlash(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/" + path
}
