package config

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const marker = "s3cr3t"

func wantValues(t *testing.T, text string, want layer) {
	t.Helper()
	got, err := parse(strings.NewReader(text), nil, nil)
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("%q read as %q, %v; want %q", text, got, err, want)
	}
}

func TestEveryWayOfSavingAFileReadsTheSame(t *testing.T) {
	const plain = "# shop\nNAME=Café Zoë\nPORT=81\nURL=\"http://db\"\nPEM='a\nb'\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	saved := []string{plain, strings.TrimSpace(plain), windows, "\uFEFF" + windows, strings.ReplaceAll(plain, "\n", "\r")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		saved = append(saved, wide)
	}
	for _, text := range saved {
		wantValues(t, text, layer{"NAME": "Café Zoë", "PORT": "81", "URL": "http://db", "PEM": "a\nb"})
	}
}

var typedLines = map[string]string{
	`K=`:                      "",
	`K=     # nothing yet`:    "",
	`K=""`:                    "",
	`K=7 # see note #4`:       "7",
	"K=7\t# don't":            "7",
	"K=7\u00a0# pasted":       "7",
	"K=7.\u0085# next line":   "7.",
	"K=7 # caf\xe9":           "7",
	`K=red#1`:                 "red#1",
	`K=#00ff00`:               "#00ff00",
	`export K=1`:              "1",
	`  K = two words  `:       "two words",
	`K=a=b==`:                 "a=b==",
	`K=it's "fine"`:           `it's "fine"`,
	`K=C:\new\`:               `C:\new\`,
	`K={"a": 1}`:              `{"a": 1}`,
	`K=" a # b " # "c"`:       " a # b ",
	`K="\"both\" \"ends\""`:   `"both" "ends"`,
	`K="a\nb\r\\n\\"`:         "a\nb\r\\n\\",
	"K=\"a\n# b\nC=d\"":       "a\n# b\nC=d",
	`K='$H ${H} \$ \n "x" \'`: `$H ${H} \$ \n "x" \`,
	`K=tcp://${H}:1/$H`:       "tcp://db:1/db",
	`K="\\$H \$H"`:            `\db $H`,
	`K=\$H costs 5$`:          "$H costs 5$",
	`K=1 # $UNSET`:            "1",
	"K=1\nK=2":                "2",
}

func TestValuesReadAsTyped(t *testing.T) {
	for line, want := range typedLines {
		wantValues(t, "H=db\n"+line+"\nZ=last", layer{"H": "db", "K": want, "Z": "last"})
	}
}

var refusedLines = map[string]string{
	"no equals sign " + marker:      "line 2: expected KEY=value",
	marker + "-x=1":                 "line 2: expected KEY=value",
	"=" + marker:                    "line 2: expected KEY=value",
	"K: " + marker:                  "line 2: expected KEY=value",
	"K=pa$" + marker:                "line 2: K has a $ before a name that is not set; to keep the text as it is, put the value in single quotes",
	`K="${` + marker + `}"`:         "K has a $ before a name that is not set",
	"K=$2a$10$" + marker:            "K has a $ before a name that is not set",
	"K=${H:-" + marker + "}":        "K has a substitution other than",
	"K=$(cat " + marker + ")":       "K has a substitution other than",
	`K="C:\` + marker + `"`:         "K has an escape other than",
	`K="` + marker:                  "line 2: K has no closing quote",
	`K="` + marker + "\nL=\"x\"":    "line 2: K has text after its closing quote",
	`K='it''s ` + marker + `'`:      "K has text after its closing quote",
	"K=“" + marker + "”":            "K starts with a curly quote",
	"K=caf\xe9" + marker:            "K is not valid UTF-8",
	"K\x00=\x00" + marker:           "NUL bytes",
	"K='a\nb'\n\nwhat is " + marker: "line 5: expected KEY=value",
}

func TestUnclearLinesAreRefusedWithoutBeingQuoted(t *testing.T) {
	for line, want := range refusedLines {
		_, err := parse(strings.NewReader("H=db\n"+line+"\nZ="+marker), nil, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), marker) {
			t.Errorf("%q: got %v, want %q and no value", line, err, want)
		}
	}
}

func TestReferencesSeeTheProcessThenEarlierLinesThenTheFileBelow(t *testing.T) {
	process := layer{"A": "process", "C": "", "NOTHING": "", "RAW": `"$A\n" # x`}
	below := layer{"A": "below", "B": "below", "C": "below", "LATER": "below"}
	got, err := parse(strings.NewReader("A=line\nB=line\nK=$A,$B,$C,$LATER,$NOTHING,$RAW\nLATER=line"), process, below)
	if want := `process,line,below,below,,"$A\n" # x`; err != nil || got["K"] != want {
		t.Errorf("got %q, %v; want %q", got["K"], err, want)
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	for _, text := range []string{strings.Repeat("#", maxFileSize+1), "K=xx\n" + strings.Repeat("K=$K$K\n", 64)} {
		if _, err := parse(strings.NewReader(text), nil, nil); err == nil || !strings.Contains(err.Error(), "1 MiB") {
			t.Errorf("got %v, want the limit", err)
		}
	}
}

func TestServiceBlockWithTrailingCommentsLoads(t *testing.T) {
	const prefix = "SERVICE_AUTH_SERVICE_"
	want := layer{}
	for key, value := range (layer{
		"AUTH_MODE": "oauth", "OAUTH_TOKEN_URL": "http://localhost:8080/oauth/token", "OAUTH_CLIENT_ID": "svc",
		"OAUTH_CLIENT_SECRET": "secret", "OAUTH_SCOPE": "read", "OAUTH_AUDIENCE": "zero-app",
		"CB_FAILURE_THRESHOLD": "5", "CB_COOLDOWN_MS": "30000", "CB_HALF_OPEN_TRIALS": "1",
		"TIMEOUT_MS": "", "MAX_RETRIES": "3", "RETRY_BASE_MS": "100", "RATE_LIMIT": "100", "RATE_LIMIT_WINDOW_MS": "60000",
	}) {
		want[prefix+key] = value
	}
	wantValues(t, `
# outbound auth
SERVICE_AUTH_SERVICE_AUTH_MODE=oauth
SERVICE_AUTH_SERVICE_OAUTH_TOKEN_URL=http://localhost:8080/oauth/token
SERVICE_AUTH_SERVICE_OAUTH_CLIENT_ID=svc
SERVICE_AUTH_SERVICE_OAUTH_CLIENT_SECRET=secret
SERVICE_AUTH_SERVICE_OAUTH_SCOPE=read
SERVICE_AUTH_SERVICE_OAUTH_AUDIENCE=zero-app
# basic: SERVICE_AUTH_SERVICE_BASIC_USER / SERVICE_AUTH_SERVICE_BASIC_PASS
# apiKey: SERVICE_AUTH_SERVICE_API_KEY

# circuit breaker
SERVICE_AUTH_SERVICE_CB_FAILURE_THRESHOLD=5
SERVICE_AUTH_SERVICE_CB_COOLDOWN_MS=30000
SERVICE_AUTH_SERVICE_CB_HALF_OPEN_TRIALS=1

# outbound timeouts & retries
SERVICE_AUTH_SERVICE_TIMEOUT_MS=        # per-request connect/read timeout (ms); unset = framework default
SERVICE_AUTH_SERVICE_MAX_RETRIES=3      # retries on transport errors + 5xx (not 404)
SERVICE_AUTH_SERVICE_RETRY_BASE_MS=100  # linear backoff: delay = base * attempt

# rate limiting
SERVICE_AUTH_SERVICE_RATE_LIMIT=100
SERVICE_AUTH_SERVICE_RATE_LIMIT_WINDOW_MS=60000
`, want)
}

// An error is fixed text but for a line number and a key, so it can quote no value.
func FuzzErrorsQuoteOnlyKeys(f *testing.F) {
	for _, lines := range []map[string]string{typedLines, refusedLines} {
		for line := range lines {
			f.Add("H=db\n" + line)
		}
	}
	variable := regexp.MustCompile(`^line \d+: (?:([\w.]+) (has|is|starts) )?`)
	fixedText := func(err error) string { return variable.ReplaceAllString(err.Error(), "$2 ") }
	known := map[string]bool{}
	for line := range refusedLines {
		_, err := parse(strings.NewReader(line), nil, nil)
		known[fixedText(err)] = true
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parse(strings.NewReader(text), nil, nil)
		if err == nil || strings.HasSuffix(err.Error(), "1 MiB") {
			return
		}
		if !known[fixedText(err)] {
			t.Fatalf("%q gave an unknown error: %v", text, err)
		}
		if match := variable.FindStringSubmatch(err.Error()); match != nil && match[1] != "" && utf8.ValidString(text) {
			if !regexp.MustCompile(regexp.QuoteMeta(match[1]) + blank + `*=`).MatchString(text) {
				t.Fatalf("%q gave an error that quotes what is no key: %v", text, err)
			}
		}
	})
}

func FuzzAnyTextSurvivesQuoting(f *testing.F) {
	for _, value := range typedLines {
		f.Add(value)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) || strings.Contains(value, hiddenDollar) {
			t.Skip()
		}
		wantValues(t, fmt.Sprintf(`K="%s" # note`, escape.Replace(value)), layer{"K": value})
		if !strings.ContainsAny(value, "'\r") {
			wantValues(t, "K='"+value+"'", layer{"K": value})
		}
	})
}
