# A model translated this from en.yaml.
skip: Saltar al contenido
sign_in: Iniciar sesión
sign_out: Cerrar sesión
sign_out_unsent: Un mensaje aún no se ha enviado. ¿Cerrar la sesión y perderlo?
token: Código de acceso
paste_token: Pegue el código de acceso que recibió.
bad_token: Este código o enlace no es válido o ha caducado. Pida uno nuevo.
cut_off: Sin conexión. Puede que lo que ve no esté al día. Reintentando…
not_found: Esta página no existe o ya no existe.
trouble: No ha funcionado. Inténtelo de nuevo en un momento.
latest: Ver lo más reciente
chat: Chat
conversation: La conversación
new_chat: Nuevo chat
chats: Todos los chats
no_chats: No hay chats anteriores.
older: Anteriores
newest: Más recientes
earlier_messages: Mensajes anteriores
latest_messages: Últimos mensajes
welcome: ¿En qué podemos ayudarle?
you: Usted
assistant: Asistente de IA
staff: personal
about: Sobre
message: Mensaje
write: Escriba un mensaje
send: Enviar
attach: Adjuntar
remove: Quitar
stop: Detener
really_stop: ¿Detener esto? No se podrá reanudar.
still_open: Pendiente
sending: Enviando…
unsent: Aún no se ha enviado. Se enviará cuando vuelva la conexión.
attach_again: Puede que este mensaje no se haya enviado. Si no aparece arriba, adjunte de nuevo los archivos y envíelo.
too_large: No se ha enviado porque es demasiado grande. Los archivos pueden ocupar {mb} MB en total.
too_many: No se ha enviado porque ha alcanzado un límite. Espere a sus mensajes anteriores o inténtelo más tarde.
refused: No se ha podido enviar. Si lleva archivos, compruebe que cada uno tenga un nombre sencillo y distinto.
left_out: No se ha aceptado porque puede contener una contraseña
working: Estamos en ello…
next: Esto está en cola.
checked: Una persona lo está revisando. El resultado aparecerá aquí; mientras tanto puede seguir escribiendo.
later: Esto continuará más tarde. El resultado aparecerá aquí.
paused: Esto queda en pausa hasta que lo revise nuestro personal.
budget_scope: Ha agotado su cupo. Esto continuará automáticamente el
budget_team: El cupo común de este servicio se ha agotado. Esto continuará automáticamente el
budget_too_small: El cupo no basta para esto. Continuará si se amplía.
failed: Lo sentimos, no hemos podido terminarlo.
cancelled: Esto se ha detenido.
done: Esto está hecho.
partly: Una parte no se ha podido hacer.
already_done: Ya realizado
not_known: Aún no sabemos si esto se ha realizado
files: Archivos
no_files: No hay archivos.
download: Descargar
back: Volver al chat
