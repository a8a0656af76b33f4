export async function buildCore() {}
