# A model translated this from en.yaml.
skip: Aller au contenu
sign_in: Se connecter
sign_out: Se déconnecter
sign_out_unsent: Un message n’a pas encore été envoyé. Se déconnecter et le perdre ?
token: Code d’accès
paste_token: Collez le code d’accès que vous avez reçu.
bad_token: Ce code ou ce lien n’est pas ou plus valide. Demandez-en un nouveau.
cut_off: Connexion perdue. L’affichage n’est peut-être pas à jour. Nouvel essai…
not_found: Cette page n’existe pas ou plus.
trouble: Cela n’a pas fonctionné. Réessayez dans un instant.
latest: Afficher les nouveautés
chat: Discussion
conversation: La conversation
new_chat: Nouvelle discussion
chats: Toutes les discussions
no_chats: Aucune discussion précédente.
older: Plus anciennes
newest: Plus récentes
earlier_messages: Messages précédents
latest_messages: Derniers messages
welcome: Comment pouvons-nous vous aider ?
you: Vous
assistant: Assistant IA
staff: équipe
about: À propos de
message: Message
write: Écrire un message
send: Envoyer
attach: Joindre
remove: Retirer
stop: Arrêter
really_stop: Arrêter cette demande ? Elle ne pourra pas reprendre.
still_open: En attente
sending: Envoi…
unsent: Pas encore envoyé. Il le sera dès le retour de la connexion.
attach_again: Ce message n’a peut-être pas été envoyé. S’il n’apparaît pas ci-dessus, joignez à nouveau les fichiers et envoyez-le.
too_large: Non envoyé, car trop volumineux. Les fichiers peuvent faire {mb} Mo en tout.
too_many: Non envoyé, car vous avez atteint une limite. Attendez la réponse à vos messages précédents ou réessayez plus tard.
refused: L’envoi a échoué. S’il y a des fichiers, vérifiez que chacun porte un nom simple et distinct.
left_out: Non accepté, car il peut contenir un mot de passe
working: Traitement en cours…
next: Ceci est en attente.
checked: Une personne vérifie cette demande. Le résultat s’affichera ici, et vous pouvez continuer à écrire.
later: Ceci reprendra plus tard. Le résultat s’affichera ici.
paused: Ceci est suspendu jusqu’à ce qu’un membre de l’équipe l’examine.
budget_scope: Votre quota est épuisé. Ceci reprendra automatiquement le
budget_team: Le quota commun de ce service est épuisé. Ceci reprendra automatiquement le
budget_too_small: Le quota ne suffit pas pour cela. Ceci reprendra s’il est relevé.
failed: Désolés, nous n’avons pas pu terminer.
cancelled: Ceci a été arrêté.
done: C’est terminé.
partly: Une partie n’a pas pu être traitée.
already_done: Déjà effectué
not_known: Nous ne savons pas encore si ceci a été effectué
files: Fichiers
no_files: Il n’y a aucun fichier.
download: Télécharger
back: Retour à la discussion
