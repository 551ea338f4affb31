// Package apidocs serves Swagger UI, and knows the paths of the API documentation.
package apidocs

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	// Only the assets: swgui's handlers need html/template, which stops the
	// linker from dropping unused methods anywhere in the app.
	assets "github.com/swaggest/swgui/v5/static"

	"github.com/zero/zero/internal/content"
)

const (
	// SpecFile is the name of the OpenAPI document.
	SpecFile = "openapi.json"
	// SpecPath is where Swagger UI looks for that document.
	SpecPath = "/.well-known/" + SpecFile
	// uiPath is Swagger UI's page. Its assets are below it.
	uiPath = "/.well-known/swagger"
)

// Addresses are relative, so that the page works behind a path prefix.
const swaggerPage = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>API reference</title>
<link rel="icon" href="swagger/favicon-32x32.png">
<link rel="stylesheet" href="swagger/swagger-ui.css">
</head>
<body>
<div id="swagger-ui"></div>
<script src="swagger/swagger-ui-bundle.js"></script>
<script src="swagger/start.js"></script>
</body>
</html>
`

// A document with no servers means the host's root, which behind a path prefix is not the app.
const swaggerStart = `const ui = SwaggerUIBundle({url: "` + SpecFile + `", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null, onComplete() {
  const spec = ui.specSelectors.specJson().toJS(), prefix = new URL("..", location).pathname.slice(0, -1);
  if (prefix && spec.openapi && !spec.servers) ui.specActions.updateJsonSpec({...spec, servers: [{url: prefix}]});
}});
`

// IsPath reports whether urlPath is that of the document, or of Swagger UI or its assets.
func IsPath(urlPath string) bool {
	return urlPath == SpecPath || urlPath == uiPath || strings.HasPrefix(urlPath, uiPath+"/")
}

// ServeUI answers with the page or asset of Swagger UI that r's path names. If
// there is none, it writes nothing and returns [fs.ErrNotExist].
func ServeUI(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == uiPath+"/" {
		content.Redirect(w, r, "../"+path.Base(uiPath))
		return nil
	}
	a, ok := uiAssets[r.URL.Path]
	if !ok {
		return fs.ErrNotExist
	}
	load, useGzip := a.plain, a.gzipped != nil && content.Accepts(r, "Accept-Encoding", "gzip")
	if useGzip {
		load = a.gzipped
	}
	file, err := load()
	if err != nil {
		return err
	}
	if a.gzipped != nil {
		w.Header().Add("Vary", "Accept-Encoding")
	}
	if useGzip {
		w.Header().Set("Content-Encoding", "gzip")
	}
	return file.Serve(w, r)
}

// An asset loads each of its encodings when that is first asked for.
type asset struct {
	plain, gzipped func() (*content.File, error) // gzipped may be nil
}

var uiAssets = map[string]asset{
	uiPath:                           textAsset("index.html", swaggerPage),
	uiPath + "/start.js":             textAsset("start.js", swaggerStart),
	uiPath + "/favicon-32x32.png":    {plain: loadOnce("favicon-32x32.png", assets.FS.ReadFile)},
	uiPath + "/swagger-ui.css":       gzippedAsset("swagger-ui.css"),
	uiPath + "/swagger-ui-bundle.js": gzippedAsset("swagger-ui-bundle.js"),
}

func textAsset(name, text string) asset {
	return asset{plain: loadOnce(name, func(string) ([]byte, error) { return []byte(text), nil })}
}

func gzippedAsset(name string) asset {
	return asset{plain: loadOnce(name, readGunzipped), gzipped: loadOnce(name, readGzipped)}
}

func loadOnce(name string, read func(name string) ([]byte, error)) func() (*content.File, error) {
	return sync.OnceValues(func() (*content.File, error) {
		body, err := read(name)
		if err != nil {
			return nil, err
		}
		return content.NewFile(name, body, content.Validators{}), nil
	})
}

func readGzipped(name string) ([]byte, error) { return assets.FS.ReadFile(name + ".gz") }

func readGunzipped(name string) ([]byte, error) {
	gzipped, err := readGzipped(name)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(gzipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
