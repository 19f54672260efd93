-- Gives the cluster its id and its object store, or the store's new URL. Returns the cluster's id.
-- Keys: store.
-- Flags: any-format.
call('HSETNX', key.store, 'id', arg.id)
if get(key.store, 'id') == arg.id then set(key.store, 'url', arg.url) end
return get(key.store, 'id')
