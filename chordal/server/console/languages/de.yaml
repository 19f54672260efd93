# A model translated this from en.yaml.
skip: Zum Inhalt springen
sign_in: Anmelden
sign_out: Abmelden
sign_out_unsent: Eine Nachricht wurde noch nicht gesendet. Abmelden und sie verwerfen?
token: Zugangscode
paste_token: Fügen Sie den Zugangscode ein, den Sie erhalten haben.
bad_token: Dieser Code oder Link ist nicht oder nicht mehr gültig. Bitte fordern Sie einen neuen an.
cut_off: Keine Verbindung. Die Anzeige ist vielleicht nicht aktuell. Neuer Versuch läuft…
not_found: Diese Seite gibt es nicht oder nicht mehr.
trouble: Das hat nicht geklappt. Bitte versuchen Sie es gleich noch einmal.
latest: Neuestes anzeigen
chat: Chat
conversation: Der Verlauf
new_chat: Neuer Chat
chats: Alle Chats
no_chats: Keine früheren Chats.
older: Ältere
newest: Neueste
earlier_messages: Frühere Nachrichten
latest_messages: Neueste Nachrichten
welcome: Wie können wir helfen?
you: Sie
assistant: KI-Assistent
staff: Team
about: Zu
message: Nachricht
write: Nachricht schreiben
send: Senden
attach: Anhängen
remove: Entfernen
stop: Abbrechen
really_stop: Wirklich abbrechen? Das lässt sich nicht rückgängig machen.
still_open: Noch offen
sending: Wird gesendet…
unsent: Noch nicht gesendet. Sie wird gesendet, sobald die Verbindung wieder steht.
attach_again: Diese Nachricht wurde vielleicht nicht gesendet. Fehlt sie oben, hängen Sie die Dateien erneut an und senden Sie sie.
too_large: Nicht gesendet, weil zu groß. Dateien dürfen zusammen {mb} MB haben.
too_many: Nicht gesendet, weil Sie ein Limit erreicht haben. Bitte warten Sie Ihre früheren Nachrichten ab oder versuchen Sie es später.
refused: Das konnte nicht gesendet werden. Prüfen Sie bei Anhängen, ob jede Datei einen eigenen, einfachen Namen hat.
left_out: Nicht übernommen, weil ein Passwort darin stehen könnte
working: Wird bearbeitet…
next: Das kommt als Nächstes dran.
checked: Eine Person prüft das. Das Ergebnis erscheint hier, und Sie können inzwischen weiterschreiben.
later: Das geht später weiter. Das Ergebnis erscheint hier.
paused: Das ruht, bis jemand aus unserem Team es sich ansieht.
budget_scope: Ihr Kontingent ist aufgebraucht. Es geht von selbst weiter am
budget_team: Das gemeinsame Kontingent dieses Dienstes ist aufgebraucht. Es geht von selbst weiter am
budget_too_small: Das Kontingent reicht dafür nicht aus. Es geht weiter, wenn es erhöht wird.
failed: Das konnten wir leider nicht abschließen.
cancelled: Das wurde abgebrochen.
done: Das ist erledigt.
partly: Ein Teil davon konnte nicht erledigt werden.
already_done: Bereits erledigt
not_known: Wir wissen noch nicht, ob das erledigt wurde
files: Dateien
no_files: Es gibt keine Dateien.
download: Herunterladen
back: Zurück zum Chat
