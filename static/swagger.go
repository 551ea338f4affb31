package static

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	// Only the assets: swgui's handlers need html/template, which stops the
	// linker from dropping unused methods anywhere in the app.
	assets "github.com/swaggest/swgui/v5/static"
)

const (
	openAPIFile = "openapi.json"
	openAPIPath = "/.well-known/" + openAPIFile
	swaggerPath = "/.well-known/swagger"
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

const swaggerStart = `SwaggerUIBundle({url: "` + openAPIFile + `", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null});
`

// serveSwagger serves page, which is what follows swaggerPath in the request.
func (d *Dir) serveSwagger(w http.ResponseWriter, r *http.Request, page string) error {
	description, err := openRegular(d.open, openAPIFile)
	if err != nil {
		return err
	}
	description.Close()

	var content []byte
	switch page {
	case "":
		page, content = "index.html", []byte(swaggerPage)
	case "/":
		redirect(w, r, "../"+path.Base(swaggerPath))
		return nil
	case "/start.js":
		content = []byte(swaggerStart)
	case "/favicon-32x32.png":
		content, err = assets.FS.ReadFile(page[1:])
	case "/swagger-ui.css", "/swagger-ui-bundle.js":
		content, err = packedAsset(w, r, page[1:])
	default:
		err = fs.ErrNotExist
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(page)))
	w.Header().Set("Etag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)))
	_ = sendContent(w, r, page, time.Time{}, bytes.NewReader(content)) // fails only if the client left
	return nil
}

// packedAsset returns an asset that is embedded gzipped, unpacking it only for
// a client that does not take gzip.
func packedAsset(w http.ResponseWriter, r *http.Request, name string) ([]byte, error) {
	packed, err := assets.FS.ReadFile(name + ".gz")
	if err != nil {
		return nil, err
	}
	w.Header().Add("Vary", "Accept-Encoding")
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(coding) == "gzip" { // not with a weight, which may be 0
			w.Header().Set("Content-Encoding", "gzip")
			return packed, nil
		}
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacked)
}
