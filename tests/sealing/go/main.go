// Checks a proof from `toolwitness prove` with Go's own packages: main KEY_FILE VERIFIER PROOF_FILE.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var proof struct {
		Checkpoint string
		Entries    []struct {
			Position  int64
			Leaf      []byte
			Inclusion tlog.RecordProof
		}
	}
	check(json.Unmarshal(must(os.ReadFile(os.Args[3])), &proof))
	opened := must(note.Open([]byte(proof.Checkpoint), note.VerifierList(must(note.NewVerifier(os.Args[2])))))
	lines := strings.Split(opened.Text, "\n")
	size, root := must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))
	for _, entry := range proof.Entries {
		check(tlog.CheckRecord(entry.Inclusion, size, root, entry.Position, tlog.RecordHash(entry.Leaf)))
	}
	// Ed25519 is deterministic, so the same key must give the same note.
	signer := must(note.NewSigner(strings.TrimSpace(string(must(os.ReadFile(os.Args[1]))))))
	fmt.Printf("%s", must(note.Sign(&note.Note{Text: opened.Text}, signer)))
}
